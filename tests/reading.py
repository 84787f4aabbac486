"""Reading one file without a scenario."""

from swaynet.scenarios.files.inputs import InputFile, Source


def read_file(reader, path, **keys):
    return reader(Source(InputFile.read(str(path), "file"), "test", **keys))
