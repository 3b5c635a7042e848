"""Loading the market of a stored run, from its recorded or its new location."""

from pathlib import Path
from typing import Any

from seedproof.errors import InputError
from seedproof.harness.market import Market
from seedproof.harness.prices.loading import DataSettings, load_market


def migrate_data_settings(settings: DataSettings) -> DataSettings:
    """Give the keys that 0.1.0 did not store the values that describe what it did."""
    implied = {"accept_moves": "all", "backfill_sectors": True, "demo_risk_free": False}
    missing = {key: implied[key] for key in implied.keys() - settings.model_fields_set}
    return settings.model_copy(update=missing)


def load_stored_market(settings: DataSettings, data_path: Path | None) -> Market:
    """Load the market. `data_path` is the price file or data directory, if the files moved."""
    if data_path:
        if not data_path.exists():
            raise InputError(f"{data_path}: there is no such file or directory")
        # The prices may be a directory of files.
        is_prices = data_path.is_file() or bool(
            settings.prices
            and settings.prices.name == data_path.name
            and not (data_path / data_path.name).exists()
        )
        directory = data_path.parent if is_prices else data_path
        relocated = _relocate_paths(settings.model_dump(exclude={"root"}), directory.absolute())
        prices = {"prices": data_path.absolute()} if is_prices else {}
        settings = DataSettings.model_validate(relocated | prices | {"root": settings.root})
    for file in settings.list_files():
        if not file.is_file():
            raise InputError(f"the run's data is not at {file}. Pass its location with --data")
    return load_market(settings)


def _relocate_paths(value: Any, directory: Path) -> Any:
    """Resolve each path in `value` against `directory`: by its relative path, or else its name."""
    if isinstance(value, Path):
        exists_in_directory = (
            not value.is_absolute() and ".." not in value.parts and (directory / value).exists()
        )
        return directory / (value if exists_in_directory else value.name)
    if isinstance(value, dict):
        return {key: _relocate_paths(item, directory) for key, item in value.items()}
    return (
        [_relocate_paths(item, directory) for item in value] if isinstance(value, tuple) else value
    )
