"""[population]: each kind is a file with its keys and its plan. To import it here is to list it."""

from swaynet.scenarios.populations import classifier as classifier
from swaynet.scenarios.populations import custom as custom
from swaynet.scenarios.populations import gaussian as gaussian
from swaynet.scenarios.populations import leaf as leaf
from swaynet.scenarios.populations import logistic as logistic
from swaynet.scenarios.populations import task as task
