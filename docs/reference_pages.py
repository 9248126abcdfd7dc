"""MkDocs hooks that give each public name a page, and list the pages by topic in reference.md.

Names come from each module's `__all__`, so a new export needs no change here.
"""

import inspect
import pkgutil
import re
from functools import cache
from typing import Any

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from numpydoc.docscrape import NumpyDocString  # type: ignore[import-untyped]

INDEX = "reference.md"

MODULES = ("orthogon", "orthogon.nn", "orthogon.rl")

# Users meet these classes only as results of `load`, so no module exports them.
LOADED_CLASSES = ("orthogon._actor.Actor", "orthogon.ridge_table._model.TableModel")

# The topic of each subpackage, in the order of the index. The longest matching prefix wins.
TOPICS = {
    "orthogon.transforms": "Transforms",
    "orthogon.directions": "Random features",
    "orthogon.features": "Random features",
    "orthogon.linear": "Kernel models",
    "orthogon.boosting": "Tables",
    "orthogon.data": "Tables",
    "orthogon.drift": "Tables",
    "orthogon.ridge_table": "Tables",
    "orthogon.distances": "Distances",
    "orthogon.search": "Vector search",
    "orthogon.hashing": "Hashing",
    "orthogon.optimize": "Optimisation",
    "orthogon.nn": "PyTorch",
    "orthogon.nn.fixed": "PyTorch: maps and losses",
    "orthogon.nn.manifold": "PyTorch: orthogonal weights",
    "orthogon.nn.structured": "PyTorch: structured layers",
    "orthogon.nn.recurrent": "PyTorch: recurrent layers",
    "orthogon.nn.init": "PyTorch: initialisation",
    "orthogon.rl": "Policies",
    "orthogon._actor": "Policies",
    "orthogon.storage": "Saving and loading",
    "orthogon._utils": "Configuration",
    "orthogon": "Other",
}


@cache
def public_objects() -> dict[str, Any]:
    """Each public class and function, by the name that its page shows."""
    modules = {name: pkgutil.resolve_name(name) for name in MODULES}
    exported = {
        f"{prefix}.{name}": getattr(module, name)
        for prefix, module in modules.items()
        for name in module.__all__
    }
    loaded = [pkgutil.resolve_name(name) for name in LOADED_CLASSES]
    return exported | {cls.__name__: cls for cls in loaded}


def names_by_topic() -> dict[str, list[str]]:
    topics: dict[str, list[str]] = {title: [] for title in TOPICS.values()}
    for name, obj in public_objects().items():
        prefixes = [prefix for prefix in TOPICS if f"{obj.__module__}.".startswith(f"{prefix}.")]
        topics[TOPICS[max(prefixes, key=len)]].append(name)
    return {title: names for title, names in topics.items() if names}


def page_path(name: str) -> str:
    return f"reference/{name}.md"


def definition(name: str) -> str:
    """The path at which a public name is defined, by which mkdocstrings identifies it."""
    obj = public_objects()[name]
    return f"{obj.__module__}.{obj.__qualname__}"


def on_config(config: MkDocsConfig) -> None:
    """Add the pages to the navigation."""
    topics = [
        {title: [{name.rpartition(".")[2]: page_path(name)} for name in names]}
        for title, names in names_by_topic().items()
    ]
    section = next(entry["Reference"] for entry in config["nav"] if "Reference" in entry)
    section.extend(topics)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name in public_objects():
        content = f"::: {definition(name)}\n    options: {{heading_level: 1}}\n"
        files.append(File.generated(config, page_path(name), content=content))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Append a table for each topic to the index."""
    if page.file.src_uri != INDEX:
        return markdown
    lines = [markdown]
    for title, names in names_by_topic().items():
        lines += ["", f"## {title}", "", "| name | summary |", "|---|---|"]
        for name in names:
            summary = (inspect.getdoc(public_objects()[name]) or "").partition("\n")[0]
            lines.append(f"| [`{name}`]({page_path(name)}) | {summary.replace('|', '&#124;')} |")
    return "\n".join(lines)


def on_page_content(html: str, page: Page, **_: object) -> str:
    """Show the module in a page's heading. This theme ignores the `heading` option on classes."""
    for name in public_objects():
        if page.file.src_uri == page_path(name):
            return html.replace(f">{name.rpartition('.')[2]}<", f">{name}<", 1)
    return html


class NumpydocSections(griffe.Extension):
    """Render what Griffe's parser leaves as plain text, or reads differently from numpydoc."""

    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        if (docstring := obj.docstring) is None:
            return
        parsed = NumpyDocString(docstring.value)
        docstring.value = re.sub(r"(\[\w+\])_", r"\1", docstring.value)  # citations
        types = {name: p.type for p in parsed["Parameters"] for name in p.name.split(", ")}
        for section in docstring.parsed:
            if isinstance(section, griffe.DocstringSectionParameters):
                # Griffe would cut "{array-like, sparse matrix} of shape (n, d)" at the brace, and
                # show "array-like" as the default. The line is shown as it was written instead.
                for parameter in section.value:
                    parameter.annotation, parameter.value = types.get(parameter.name), None
            elif isinstance(section, griffe.DocstringSectionAdmonition):
                if section.title == "See Also":
                    section.value.description = see_also_list(parsed["See Also"], obj)
                elif section.title == "References":
                    section.value.description = reference_list(parsed["References"])


def see_also_list(entries: list[Any], owner: griffe.Object) -> str:
    return "\n".join(
        f"- {', '.join(link(name, owner) for name, _ in names)}: {' '.join(description)}"
        for names, description in entries
    )


def link(target: str, owner: griffe.Object) -> str:
    """A link to a public name or to its member. Names from other libraries stay as code."""
    # A bare name, such as `fwht`, is first sought in the module that exports the docstring's owner.
    modules = sorted(MODULES, key=lambda m: -len(m) if owner.path.startswith(f"{m}.") else 0)
    for name in (*(f"{module}.{target}" for module in modules), target):
        parent, _, member = name.rpartition(".")
        if name in public_objects():
            return f"[`{target}`][{definition(name)}]"
        if parent in public_objects():
            return f"[`{target}`][{definition(parent)}.{member}]"
    return f"`{target}`"


def reference_list(lines: list[str]) -> str:
    """Turn reStructuredText's ".. [1] Source" entries into a numbered list."""
    return re.sub(r"\s*\.\. \[(\d+)\]", r"\n\1.", " ".join(map(str.strip, lines))).strip()
