"""The bounded JSON reader."""

import copy
import re

import pytest

from seedproof import InputError
from seedproof.storage.json_files import MAX_JSON_DEPTH, parse_json, read_json


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
@pytest.mark.parametrize("depth", [MAX_JSON_DEPTH + 1, 900, 5_000, 1_000_000])
def test_json_over_the_depth_limit_is_rejected(tmp_path, opening, closing, depth):
    path = tmp_path / "deep.json"
    path.write_text(f"{opening * depth}1{closing * depth}")
    with pytest.raises(InputError, match=r"deep\.json: .* nested more than 64 levels"):
        read_json(path)


def test_json_at_the_depth_limit_can_be_traversed_recursively():
    content = parse_json("[" * MAX_JSON_DEPTH + "]" * MAX_JSON_DEPTH)
    assert repr(copy.deepcopy(content)).count("[") == MAX_JSON_DEPTH


def test_brackets_in_strings_do_not_count_as_depth():
    assert parse_json(f'["{"[" * 500}"]') == ["[" * 500]


def test_size_limit_is_inclusive(tmp_path):
    path = tmp_path / "list.json"
    path.write_text("[1,2]")
    assert read_json(path, max_bytes=5) == [1, 2]
    with pytest.raises(InputError, match=r"list\.json: .* more than 4 bytes"):
        read_json(path, max_bytes=4)


@pytest.mark.parametrize("document", [b"", b"{", b'"\xff"', b"9" * 5_000])
def test_invalid_json_raises_input_error(document):
    with pytest.raises(InputError, match="not valid JSON"):
        parse_json(document)


def test_no_other_module_parses_json(repository):
    parser = re.compile(
        r"json\.load|from json import|(pd|pandas)\.read_json|\.json\(\)|validate_json"
    )
    sources = (repository / "seedproof").rglob("*.py")
    assert [f.name for f in sources if parser.search(f.read_text("utf-8"))] == ["json_files.py"]
