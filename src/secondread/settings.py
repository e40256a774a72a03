"""The base of every section of a recipe."""

from collections.abc import Collection

from pydantic import AfterValidator, BaseModel, ConfigDict

from secondread.errors import listed


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def one_of(*registries: Collection[str]) -> AfterValidator:
    """For a field that names an entry of a registry."""

    def check(name: str) -> str:
        names = [name for registry in registries for name in registry]
        if (name := name.strip().lower()) not in names:
            raise ValueError(f"there is no '{name}'; choose from {listed(names, 20)}")
        return name

    return AfterValidator(check)
