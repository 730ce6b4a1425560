"""From a YAML file and dotted overrides to a checked `Config`, and back."""

import copy
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, SafeConstructor, ScalarNode, YAMLError

from camprobe.errors import InputError, suggestion
from experiments.schema import Config
from experiments.values import UnknownKey, home_expanded

SHIPPED = Path(__file__).parent / "configs"
MAX_BYTES = 1_000_000
REPLACED = ("isps", "lenses", "tradeoff.grid")  # mappings that replace their base, where others merge into it
_PATH_KEYS = {
    "output_dir",
    "cache_dir",
    "data.root",
    "data.labels",
    "data.train_root",
    "data.train_labels",
    "classifier.checkpoint",
    "classifier.class_names",
    "zoom.series",
}
_CHECKPOINTS = "classifier.checkpoints."  # followed by a model's name, which has a dot of its own

Overrides = Sequence[tuple[str, Any]]


def load_config(source: str | Path, overrides: Overrides = ()) -> Config:
    """Read a config by path or shipped name. Overrides are (dotted key, value), and the last one wins."""
    path = find_file(source, SHIPPED, Path())
    settings = {"name": path.stem} | _read_with_bases(path, ())
    return _checked(settings, overrides)


def overridden(config: Config, overrides: Overrides) -> Config:
    return _checked(config.model_dump(mode="json"), overrides)


def to_yaml(config: Config) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.representer.sort_base_mapping_type_on_output = False
    writer.width = 4096
    writer.dump(config.model_dump(mode="json"), text)
    return text.getvalue()


def flatten(
    settings: Mapping[str, Any], prefix: str = "", separator: str = ".", whole: Sequence[str] = ()
) -> Iterator[tuple[str, Any]]:
    """Yield (dotted key, value) for every leaf, and for the mappings that stay `whole`."""
    for key, value in settings.items():
        if isinstance(value, Mapping) and f"{prefix}{key}" not in whole:
            yield from flatten(value, f"{prefix}{key}{separator}", separator, whole)
        else:
            yield f"{prefix}{key}", value


def parse_value(key: str, text: str) -> Any:
    """Read an override's value as YAML. W&B's agent spells null as None."""
    if text == "None":
        return None
    if not text.strip():
        raise InputError(f"--{key} has no value. To clear it, write --{key}=null.")
    if _is_path(key) and text != "null" and not (key.endswith("class_names") and text.startswith("[")):
        return text
    try:
        return _reader().load(text)
    except YAMLError as error:
        raise InputError(f"--{key}: {text!r} is not a YAML value. {_one_line(error)}") from error


def find_file(source: str | Path, shipped: Path, beside: Path, skip: Path | None = None) -> Path:
    """Look for a YAML file in the folder `beside`, then among the `shipped` ones."""
    for path in (beside / home_expanded(source), shipped / source, shipped / f"{source}.yaml"):
        if path.is_file() and path.resolve() != skip:
            return path.resolve()
    names = [path.relative_to(shipped).as_posix() for path in shipped.rglob("*.yaml")]
    raise InputError(f"{source} is neither a file nor a shipped name.{suggestion(str(source), names)}")


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes for a config.")
    try:
        content = _reader().load(path)
    except (OSError, YAMLError) as error:
        raise InputError(f"{path} is not valid YAML. {_one_line(error)}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a mapping of keys to values.")
    return content


class _PlainConstructor(SafeConstructor):
    """Folders called 2024-01-05 or 007 stay text. Where a number is wanted, the schema reads 007 as one."""

    def whole_number(self, node: ScalarNode) -> int | str:
        return node.value if re.fullmatch(r"0\d+|.*_.*", node.value) else self.construct_yaml_int(node)


_PlainConstructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
_PlainConstructor.add_constructor("tag:yaml.org,2002:int", _PlainConstructor.whole_number)


def _reader() -> YAML:
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _PlainConstructor
    return reader


def _is_path(key: str) -> bool:
    return key in _PATH_KEYS or key.startswith(_CHECKPOINTS)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split("To suppress")[0].split())


def _read_with_bases(path: Path, visited: tuple[Path, ...]) -> dict[str, Any]:
    if path in visited:
        raise InputError(f"{path} extends itself.")
    settings = _anchored(read_yaml(path), "", path.parent)
    base = settings.pop("extends", None)
    if base is None:
        return settings
    inherited = _read_with_bases(find_file(str(base), SHIPPED, path.parent, skip=path), (*visited, path))
    return _merged(
        {key: value for key, value in inherited.items() if key != "variants" or key not in settings}, settings
    )


def _merged(base: dict[str, Any], top: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict) and f"{prefix}{key}" not in REPLACED
        merged[key] = _merged(base[key], value, f"{prefix}{key}.") if both else value
    return merged


def _anchored(value: Any, key: str, folder: Path) -> Any:
    """Make the paths in a file's settings relative to that file."""
    if isinstance(value, dict):
        if key == "variants":
            return {name: _anchored(variant, "", folder) for name, variant in value.items()}
        return {name: _anchored(child, f"{key}.{name}".lstrip("."), folder) for name, child in value.items()}
    if isinstance(value, list) and (
        key == "tradeoff.grid.profile" or (key.startswith("lenses.") and key.endswith(".psfs"))
    ):
        return [_anchored(item, key, folder) for item in value]
    if isinstance(value, list) and key.startswith(("isps.", "lenses.")) and key.endswith(".argv"):
        return [str(folder / word) if str(word).startswith(("./", "../")) else word for word in value]
    if not isinstance(value, str | int) or (key, value) == ("data.labels", "model"):
        return value
    is_function = ":" in str(value) and (
        key in ("attack.method", "classifier.factory") or (key.startswith("isps.") and key.endswith(".function"))
    )
    is_file = key.startswith(("isps.", "lenses.")) and key.endswith((".file", ".psfs", ".profile"))
    is_file = is_file or key == "tradeoff.grid.profile"
    return str(folder / home_expanded(str(value))) if _is_path(key) or is_function or is_file else value


def _checked(settings: dict[str, Any], overrides: Overrides) -> Config:
    settings = copy.deepcopy(settings)
    for key, value in overrides:
        *parents, last = key.split(".", 2 if key.startswith(_CHECKPOINTS) else -1)
        if parents[:1] == ["isps"] and "isps" not in settings:
            settings["isps"] = Config().model_dump()["isps"]
        section = settings
        for parent in parents:
            if section.get(parent) is None:
                section[parent] = {}
            section = section[parent]
            if not isinstance(section, dict):
                raise InputError(f"{key}: {parent} is a single value and has no keys.")
        section[last] = copy.deepcopy(value)
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise InputError(first_problem(error)) from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    cause = problem.get("ctx", {}).get("error")
    location = [part for part in problem["loc"] if isinstance(part, str) and "[" not in part]
    if location[:1] in (["isps"], ["lenses"]):
        del location[2:3]  # pydantic puts the type here
    if isinstance(cause, UnknownKey):
        location.append(cause.key)
    shown = problem["type"] not in ("missing", "union_tag_invalid", "union_tag_not_found")
    message = str(cause) if cause else problem["msg"] + (f", got {problem['input']!r:.80}" if shown else "")
    return f"{'.'.join(location)}: {message}" if location else message
