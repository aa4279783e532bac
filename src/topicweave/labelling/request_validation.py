"""Validation of the JSON body of a request."""

import unicodedata

from topicweave.text.label_normalization import clean_name

MAX_NAME_LENGTH, MAX_TEXT_LENGTH = 100, 1000


class InvalidRequestError(Exception):
    """A request that was rejected before it changed anything. The page shows the message to the annotator."""


class RequestFields:
    """Typed access to a request's JSON object. Every getter raises ``InvalidRequestError`` for an invalid value."""

    def __init__(self, body: object) -> None:
        if not isinstance(body, dict):
            raise InvalidRequestError("The request body must be a JSON object.")
        self._body: dict[str, object] = body

    def __contains__(self, key: str) -> bool:
        return self._body.get(key) is not None

    def get_text(self, key: str) -> str:
        value = self._body.get(key)
        if not isinstance(value, str) or len(value) > MAX_TEXT_LENGTH:
            raise InvalidRequestError(f"The {key} must be a string of at most {MAX_TEXT_LENGTH} characters.")
        # Control characters (Cc) cannot be displayed, and lone surrogates (Cs) cannot be stored.
        return "".join(" " if unicodedata.category(character) in ("Cc", "Cs") else character for character in value)

    def get_name(self, key: str) -> str:
        """Return the cleaned name of a label or an annotator, which needs at least one visible character."""
        name = clean_name(self.get_text(key))
        if len(name) > MAX_NAME_LENGTH or all(unicodedata.category(character) in ("Cf", "Zs") for character in name):
            raise InvalidRequestError(f"The {key.replace('_', ' ')} must have from 1 to {MAX_NAME_LENGTH} characters.")
        return name

    def get_integer(self, key: str, stop: int) -> int:
        """Return an integer in ``range(stop)``. The default is 0."""
        value = self._body.get(key, 0)
        if type(value) is not int or not 0 <= value < stop:
            raise InvalidRequestError(f"The {key} must be an integer from 0 to {stop - 1}.")
        return value

    def get_choice(self, key: str, *choices: str) -> str:
        if (value := self.get_text(key)) not in choices:
            raise InvalidRequestError(f"The {key} must be {' or '.join(choices)}, not {value!r}.")
        return value
