"""Reading the YAML files that people write: recipes, rigs and layouts."""

import difflib
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from pcdata.model.errors import PcdataError

Model = TypeVar("Model", bound=BaseModel)

_IN_YAML_TERMS = {
    "tuple_type": "it must be a list, such as [a, b]",
    "dict_type": "it must hold settings, such as {key: value}",
    "model_type": "it must hold settings, such as {key: value}",
}


def read_settings(path: Path, model: type[Model]) -> Model:
    """Load and validate a YAML file. A mistake is reported with its key and what is allowed."""
    try:
        values = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise PcdataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except yaml.YAMLError as error:
        raise PcdataError(f"{path} is not valid YAML: {_yaml_problem(error)}.") from error
    return validate_settings({} if values is None else values, model, str(path))


def validate_settings(values: Any, model: type[Model], where: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = "; ".join(_explain(problem, model) for problem in error.errors()[:5])
        raise PcdataError(f"{where}: {problems}.") from error


def _yaml_problem(error: yaml.YAMLError) -> str:
    if not isinstance(error, yaml.MarkedYAMLError):
        return "it is not text. Save it as UTF-8"
    marks = filter(None, (error.context_mark, error.problem_mark))
    lines = " and line ".join(dict.fromkeys(str(mark.line + 1) for mark in marks))
    return f"{error.problem}. Check line {lines}"


def _explain(problem: Any, model: type[BaseModel]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        allowed = _keys_at(model, problem["loc"][:-1])
        close = difflib.get_close_matches(str(problem["loc"][-1]).lower(), allowed, 1)
        hint = f"did you mean '{close[0]}'? " if close else ""
        return f"'{key}' is not a setting ({hint}allowed: {', '.join(allowed)})"
    if problem["type"] == "missing":
        return f"'{key}' is missing; add it"
    message = _IN_YAML_TERMS.get(problem["type"], problem["msg"]).removeprefix("Value error, ")
    if isinstance(problem["input"], dict):
        return f"in '{key}', {message}" if key else message
    return f"'{key or 'the file'}' is {problem['input']!r}, but {message[0].lower()}{message[1:]}"


def _keys_at(model: type[BaseModel], location: tuple[Any, ...]) -> list[str]:
    for step in location:
        if step in model.model_fields:
            model = _model_in(model.model_fields[step].annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
