"""The base of every stored or returned value."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Immutable and strict about keys. Attribute docstrings become the schema's descriptions."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        ser_json_bytes="base64",
        val_json_bytes="base64",
        defer_build=True,
    )

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> Any:
        """pydantic's `use_attribute_docstrings` would parse the source at every command's start."""
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema)["properties"]
        for model in (each for each in cls.__mro__ if issubclass(each, Frozen)):
            (definition,) = ast.parse(inspect.getsource(model)).body
            for field, after in pairwise(ast.iter_child_nodes(definition)):
                match field, after:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        properties[name].setdefault("description", inspect.cleandoc(text))
        return schema
