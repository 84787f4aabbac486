"""The pieces that the schema is made of, and how its errors become one clear message."""

import re
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from swaynet.primitives.errors import InputError, brief, suggest
from swaynet.primitives.limits import MAX_NUMBER, MAX_TIME, MIN_RATE
from swaynet.primitives.units import RATE, SIZE, TIME, WITH_UNIT, Quantity, in_base_units

_has_seconds = ContextVar("has_seconds", default=False)
Validated = TypeVar("Validated", bound=BaseModel)


def _usable_rate(rate: float) -> float:
    if 0 < rate < MIN_RATE:
        raise problem(f"got {rate:.2g}. Give a rate of at least {MIN_RATE:g}, or cut the link.")
    return rate


def _in_units(quantity: Quantity) -> BeforeValidator:
    def read(value: Any) -> Any:
        try:
            number = quantity.parse(value) if isinstance(value, str) else None
        except ValueError as error:
            raise problem(str(error)) from None
        if number is not None and quantity is not SIZE:
            _has_seconds.set(True)
        return value if number is None else number

    return BeforeValidator(read)


Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Number = Annotated[Finite, Field(ge=-MAX_NUMBER, le=MAX_NUMBER)]
NonNegative = Annotated[Number, Field(ge=0)]
Positive = Annotated[Number, Field(gt=0)]
Rate = Annotated[Positive, AfterValidator(_usable_rate), _in_units(RATE)]
RateOrZero = Annotated[NonNegative, AfterValidator(_usable_rate), _in_units(RATE)]
Probability = Annotated[Number, Field(ge=0, le=1)]
Fraction = Annotated[Number, Field(ge=0, lt=1)]
Time = Annotated[Number, Field(ge=0, le=MAX_TIME), _in_units(TIME)]
Timespan = Annotated[Number, Field(gt=0, le=MAX_TIME), _in_units(TIME)]


def _whole(value: Any) -> Any:
    """Takes 1e5 for an integer, since that is how people write a large count."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Integer = Annotated[int, Field(strict=True, ge=-(10**18), le=10**18), BeforeValidator(_whole)]
Index = Annotated[int, Field(strict=True, ge=0, le=10**18), BeforeValidator(_whole)]
Count = Annotated[int, Field(strict=True, ge=1, le=10**18), BeforeValidator(_whole)]
Measure = Annotated[NonNegative, BeforeValidator(in_base_units)]
Bits = Annotated[Count, Field(le=10**15), _in_units(SIZE)]


def problem(message: str, key: str | None = None) -> PydanticCustomError:
    """Returns an error at the value being checked, or at one of its keys."""
    return PydanticCustomError("swaynet", "{message}", {"message": message, "key": key})


def _choice(value: Any, choices: Sequence[str], key: str | None = None) -> str:
    folded = str(value).strip().casefold().replace("_", "-")
    if folded not in choices:
        raise problem(f"{value!r} is not known. {suggest(str(value), choices)}", key)
    return folded


def word(*choices: str) -> PlainValidator:
    return PlainValidator(lambda value: _choice(value, choices))


class Section(BaseModel):
    """A table of the scenario."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise problem(f"unknown key. {suggest(key, cls.model_fields)}", key)
        return values


def kinds_of(section: type[Section]) -> tuple[str, ...]:
    """Returns the words that a table's `kind` may be."""
    return get_args(section.model_fields["kind"].annotation)


def either(
    expected: str,
    *,
    number: Any = None,
    text: Any = None,
    listed: Any = None,
    kinds: Sequence[type[Section]] | Mapping[str, type[Section]] = (),
    keyed: Mapping[str, type[Section]] | None = None,
    table: type[Section] | None = None,
) -> PlainValidator:
    """Makes a validator for a value with several forms. Its shape picks one, and errors speak of that.

    A table is picked by its `kind`, else by holding a key of `keyed`, else it is `table`.
    A word stands for the table of that kind, unless `text` is given.
    """
    by_kind = kinds if isinstance(kinds, Mapping) else {kind: one for one in kinds for kind in kinds_of(one)}
    adapters: dict[int, TypeAdapter[Any]] = {}

    def pick_table(value: dict[str, Any]) -> Any:
        if "kind" in value and by_kind:
            value["kind"] = _choice(value["kind"], list(by_kind), "kind")
            return by_kind[value["kind"]]
        return next((section for key, section in (keyed or {}).items() if key in value), table)

    def validate(value: Any) -> Any:
        if isinstance(value, str) and text is None and by_kind and number is None:
            value = {"kind": _choice(value, list(by_kind))}
        if isinstance(value, dict):
            value = dict(value)
            form = pick_table(value)
        elif isinstance(value, str) and text is None and re.match(WITH_UNIT, value.strip()):
            form = number
        else:
            form = {int: number, float: number, str: text, list: listed}.get(type(value))
        if form is None:
            raise problem(f"got {brief(value)}. Give {expected}.")
        if id(form) not in adapters:
            adapters[id(form)] = TypeAdapter(form)
        return adapters[id(form)].validate_python(value)

    return PlainValidator(validate)


def validated(form: type[Validated], data: dict[str, Any]) -> Validated:
    """Checks plain data. A form with a `time_unit` gets seconds as that, if a time or a rate has a unit."""
    token = _has_seconds.set(False)
    try:
        checked = form.model_validate(data)
        has_seconds = _has_seconds.get() and "time_unit" in form.model_fields
        return checked.model_copy(update={"time_unit": "s"}) if has_seconds else checked
    except ValidationError as error:
        raise as_input_error(error) from None
    finally:
        _has_seconds.reset(token)


def as_input_error(error: ValidationError, within: str | None = None) -> InputError:
    first = error.errors()[0]
    context = first.get("ctx", {})
    key = ".".join(str(part) for part in (within, *first["loc"], context.get("key")) if part is not None)
    if first["type"] == "swaynet":
        text = context["message"]
    elif first["type"] == "missing":
        text = "this key is missing. Add it; `swaynet presets ring` prints a whole scenario."
    else:
        text = f"got {brief(first['input'])}. {_remedy(first['type'], first['msg'], context)}"
    return InputError(f"{key or 'scenario'}: {text}")


def _remedy(kind: str, message: str, context: Mapping[str, Any]) -> str:
    if kind == "less_than_equal" and context["le"] == 1:
        return "Give a share from 0 to 1, such as 0.2 for 20%."
    if kind == "less_than_equal" and context["le"] == MAX_TIME:
        return "Simulated time is limited to 9e9: use a larger unit of time."
    if MAX_NUMBER in (context.get("le"), -context.get("ge", 0)):
        return "Numbers are limited to 1e30 in size: use a larger unit."
    if kind == "model_type":
        return "Give a table of keys."
    return (
        message.replace("Input should", "It should")
        .replace("a valid ", "a ")
        .replace("a integer", "a whole number")
        + "."
    )


def as_data(value: Any) -> Any:
    """Returns validated settings as plain tables and lists again.

    A table that holds only its kind is a word.
    """
    if isinstance(value, Section):
        table = {key: as_data(item) for key, item in value if item is not None}
        return table["kind"] if list(table) == ["kind"] else table
    if isinstance(value, dict):
        return {name: as_data(item) for name, item in value.items()}
    if isinstance(value, list) and value and not isinstance(value[0], str):
        return [as_data(item) for item in value]
    return value
