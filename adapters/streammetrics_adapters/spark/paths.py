"""Following a path into a DataFrame, as far as Spark itself can."""

from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import ArrayType, DataType, StringType, StructType

from ..decode import Path
from ..decode.paths import is_index


def resolve(df: DataFrame, given: str | Column) -> tuple[str | Column, str]:
    """The expression to select, and the rest of the path, for the executors to follow in it.

    That is what lies inside text, or from `[]` on. A name that is no path is left to Spark.
    """
    if not isinstance(given, str) or "`" in given:
        return given, ""
    if given in df.columns:
        return functions.col(f"`{given}`"), ""
    path = Path(given)
    steps = path.steps if path.repeats is None else path.repeats
    column: Column | None = None
    kind: DataType = df.schema
    done = 0
    for step in steps:
        if isinstance(kind, StructType) and steps[done:] == ["data"] and "shape" in kind.names:
            # A flat tensor is read together with its shape.
            return (column, _rest(path, done)) if column is not None else (given, "")
        if isinstance(kind, StructType) and (name := _field(kind, step)):
            column = functions.col(f"`{name}`") if column is None else column[name]
            kind = kind[name].dataType
        elif isinstance(kind, ArrayType) and is_index(step) and column is not None:
            position = functions.lit(int(step) + (int(step) >= 0))  # Spark counts from 1
            column, kind = functions.try_element_at(column, position), kind.elementType
        else:
            break
        done += 1
    if column is None or (done < len(steps) and "[" not in given and kind != StringType()):
        return given, ""
    return column, _rest(path, done)


def _rest(path: Path, done: int) -> str:
    """The text of a path after its first `done` steps."""
    steps = [f".{step}" for step in path.steps]
    if path.repeats is not None:
        steps.insert(len(path.repeats), "[]")
    return "".join(steps[done:])


def _field(struct: StructType, step: str) -> str | None:
    """As Spark does, this takes a name in any case."""
    if step in struct.names:
        return step
    return next((name for name in struct.names if name.lower() == step.lower()), None)
