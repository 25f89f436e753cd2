"""Write a site file, preserving the comments and the layout of an existing one."""

import tomllib
from collections.abc import MutableMapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from calotte.config.atomic_file import write_atomically
from calotte.config.site import Site
from calotte.config.toml_sections import Section, join_sections, restore_comments, split_sections
from calotte.geometry.regions import Region, make_unique_ids


def format_site(site: Site, template: str = "") -> str:
    """Return `site` as TOML, with the layout and all the comments of the TOML text `template`."""
    root, *sections = split_sections(template)
    fields = _get_fields(site)
    root_keys = _update_root(root, fields)
    for section in sections:
        if fields.get(section.key) is None:
            _delete_table(section)
    sections.insert(0, root)
    for key, value in fields.items():
        if key in root_keys or value is None:
            continue
        if isinstance(value, tuple):
            _update_regions(sections, key, value)
        elif old_section := next((section for section in sections if section.key == key), None):
            old_section.text = _format_table(old_section.text, key, value)
        elif _to_json_types(value):
            _append_table(sections, _format_table(f"[{key}]\n", key, value))
    return join_sections(sections)


def save_site(site: Site, path: Path, template_path: Path | None = None) -> None:
    """Write `site` to `path` atomically, with the layout of the file `template_path` (default: `path`)."""
    template_path = template_path or path
    template = template_path.read_text(encoding="utf-8-sig") if template_path.is_file() else ""
    write_atomically(path, format_site(site, template).encode())


def _update_root(root: Section, fields: dict[str, Any]) -> set[str]:
    """Update the tables that are written inline or with dotted keys. Return the keys of those that remain."""
    document = tomlkit.parse(root.text)
    for key in list(document):
        value = fields.get(key)
        if isinstance(value, msgspec.Struct):
            _merge_table(document[key], value)
        elif document[key] != _to_json_types(value):
            del document[key]
    root.text = restore_comments(root.text, tomlkit.dumps(document))
    return set(tomllib.loads(root.text))


def _update_regions(sections: list[Section], key: str, regions: Sequence[Region]) -> None:
    """Make the `[[key]]` tables represent `regions`. A region keeps the text of the table with its stable id."""
    old_sections = [section for section in sections if section.key == key]
    old_tables = [tomllib.loads(section.text)[key][0] for section in old_sections]
    old_ids = make_unique_ids(str(table.get("id") or table.get("name")) for table in old_tables)
    old_texts = {old_id: section.text for old_id, section in zip(old_ids, old_sections, strict=True)}
    new_ids = make_unique_ids(region.stable_id for region in regions)
    new_texts = [
        _format_table(old_texts.get(new_id, f"[[{key}]]\n"), key, region)
        for new_id, region in zip(new_ids, regions, strict=True)
    ]
    last_section = None
    for old_id, section in zip(old_ids, old_sections, strict=True):
        if old_id in new_ids:
            section.text = new_texts.pop(0)
            last_section = section
        else:
            _delete_table(section)
    for text in new_texts:
        if last_section:
            last_section.text += f"\n{text}"
        else:
            _append_table(sections, text)


def _delete_table(section: Section) -> None:
    section.text = restore_comments(section.text, "")
    if not section.text:
        section.trailer = section.trailer.lstrip("\n")


def _append_table(sections: list[Section], text: str) -> None:
    has_blank_line = "".join(section.text + section.trailer for section in sections).endswith("\n\n")
    sections.append(Section("", text if has_blank_line else f"\n{text}"))


def _format_table(text: str, key: str, struct: msgspec.Struct) -> str:
    """Return `text`, which holds the single table `key`, with the values of `struct`."""
    document = tomlkit.parse(text)
    table = document[key]
    _merge_table(table[0] if isinstance(table, list) else table, struct)
    return restore_comments(text, tomlkit.dumps(document))


def _merge_table(table: MutableMapping[str, Any], struct: msgspec.Struct) -> None:
    """Update `table` in place to represent `struct`. A default value is written only if its key is present."""
    fields = _get_fields(struct)
    required_values = _to_json_types(struct)
    for key in dict.fromkeys([*table, *required_values]):
        value = _to_json_types(fields.get(key))
        if key in table and table[key] == value:
            continue
        if value is None or value == []:
            table.pop(key, None)
        else:
            table[key] = value


def _get_fields(struct: msgspec.Struct) -> dict[str, Any]:
    return dict(zip(struct.__struct_encode_fields__, msgspec.structs.astuple(struct), strict=True))


def _to_json_types(value: Any) -> Any:
    """Convert structs to dicts without their default values, and tuples to lists."""
    return msgspec.json.decode(msgspec.json.encode(value))
