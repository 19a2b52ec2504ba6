"""Counts a large file's nodes and objects without building them.

Building 5 million nodes only to refuse the next one takes several times as long as these patterns
take to pass over them. For YAML they give a lower bound, and the readers count what they miss.
"""

import re
from collections.abc import Iterable

from kubectl_lws.manifests.limits import RemainingLimits

_CHUNK = 2**20
_QUOTED = r"""(?:"(?:[^"\\]++|\\(?s:.))*+"|(?:'[^']*+')++)"""
# Inside brackets, the text whose punctuation means nothing: a quoted string or a comment.
_OPAQUE = rf"(?:(?<=[\s\[{{,:]){_QUOTED}|(?<=\s)\#.*)"
_BARE = r"""[^][{}"'\#]*+"""
_WORD = r"[A-Za-z0-9_./=-]++(?<!-)"
_KEY = rf"{_WORD}:(?:[ ]|(?=\n))"
# Text in which nothing looks like an item's dash, a key's colon or the start of a list.
_TEXT = r"""(?:[^\n:["'\\-]++|[:-](?=\S))*+"""


def _brackets(depth: int) -> str:
    """`[...]` or `{...}`, or as much of one as can be followed. It does not match more than `depth` deep."""
    inner = f"{_brackets(depth - 1)}|{_OPAQUE}" if depth else _OPAQUE
    return rf"[\[{{](?:{_BARE}(?:{inner}))*+{_BARE}(?:[]}}]|(?![\[{{]))"


# Lines such as `- name: a` and `ports: [1, 2]`, whose nodes can be counted by their punctuation alone.
_SIMPLE_LINES = rf"""(?x)(?:
    (?P<indent>[ ]*+) (?: (?:-[ ])++(?:{_KEY})?+ | {_KEY} )
    (?:
        (?=[\w./*$-]) {_TEXT} \n
        (?= (?!(?P=indent)[ ])[ ]*+\S | [ ]*+(?:-[ ])?+{_KEY} )        # with no more of its text below
      | (?: "{_TEXT}" | '{_TEXT}' | \[[\w,. ]*+\] | \{{[\w,.: ]*+\}} )?+ (?:[ ]++\#{_TEXT})?+ \n
    )
){{1,10000}}"""

# Any one list item or key, with all lines of its value unless that is a nested list or mapping.
_ENTRY = rf"""(?x)
    (?P<indent>[ ]*+) (?:-(?P<gap>[ ]++|(?=\n)))?
    (?P<key> (?:[\w<][\w./<-]*+|{_QUOTED}) :(?=\s))?
    [ \t]*+ (?:(?:&[\w-]++|!\S*+)(?=\s)[ ]*+)*+                # an anchor or a tag
    (?:
        (?:\#.*)? \n                                     # no value on this line
      | (?P<brackets>{_brackets(12)}) (?P<closed>[ ]*+(?:\#.*)?\n)?
      | {_QUOTED} [ ]*+ (?:\#.*)? \n
      | (?(key)|(?(gap)(?![-?:]\s|.*:\s)|(?!))) [^"'[{{] .*+ \n     # other text, with the lines under it
        (?: (?P=indent) (?(key)(?(gap)[ ](?P=gap))) [ ].*+\n | [ ]*+\n )*+
    )
"""
_OBJECT = r"(?m)^kind: [A-Z][A-Za-z0-9]*+(?<!List)$"


def check_yaml(text: str, documents: Iterable[str], source: str, remaining: RemainingLimits) -> None:
    """Raise if `text`, which splits into `documents`, is sure to pass the limit on nodes or on objects."""
    # A node takes two characters at least, and an object more than twenty.
    if len(text) < min(2 * remaining.nodes, 20 * remaining.objects):
        return
    nodes = text.count("\n---")
    remaining.check(source, nodes=nodes)
    many_objects = nodes >= remaining.objects
    many_nodes = len(text) >= 2 * remaining.nodes and _most_nodes(text) > remaining.nodes
    objects = 0
    for document in documents if many_objects or many_nodes else ():
        if many_objects:
            objects += bool(re.search(_OBJECT, document))
        if many_nodes:
            # One pair of brackets may fill the document. Its start may then have commas enough.
            if (commas := document.count(",")) > 1.2 * remaining.nodes:
                start = document[: int(len(document) * 1.1 * remaining.nodes / commas)]
                remaining.check(source, nodes=yaml_nodes(start, enough=remaining.nodes))
            nodes += yaml_nodes(document, enough=remaining.nodes - nodes)
        remaining.check(source, nodes=nodes, objects=objects)


def _most_nodes(text: str) -> int:
    """An upper bound, which spares nearly every file the slower count."""
    return sum(map(text.count, "-,[{")) + 2 * text.count(":")


def yaml_nodes(text: str, enough: int) -> int:
    """At most the nodes below the root of one document. It stops counting once it is past `enough`."""
    simple_lines, entry = re.compile(_SIMPLE_LINES).match, re.compile(_ENTRY).match
    nodes = end = 0
    in_brackets = []
    while nodes <= enough:
        if match := simple_lines(text, end):
            lines = match[0]
            nodes += lines.count("- ") + 2 * (lines.count(": ") + lines.count(":\n"))
            if "[" in lines:
                nodes += _bracket_nodes("".join(re.findall(r"\[.*?\]", lines)))
        elif match := entry(text, end):
            nodes += (match["gap"] is not None) + (2 if match["key"] else 0)
            if match["brackets"]:
                in_brackets.append(match["brackets"])
                if not match["closed"]:
                    break
        else:
            break
        end = match.end()
    return nodes + _bracket_nodes("\n".join(in_brackets))


def _bracket_nodes(text: str) -> int:
    """Each node inside brackets follows an opening bracket, a comma or a colon."""
    if "#" in text:
        text = re.sub(_OPAQUE, lambda found: "" if found[0][0] == "#" else "q", text)
    elif '"' in text or "'" in text:
        text = re.sub(_OPAQUE, "q", text)
    colons = text.count(": ")
    text = text.replace(" ", "").replace("\n", "").replace("\t", "")
    return colons + sum(map(text.count, "[{,")) - sum(map(text.count, ("[]", "{}", ",]", ",}")))


def json_nodes(text: str) -> int:
    """The brackets, commas and colons outside strings: one for each node, and one more for an empty one."""
    text = text.replace("\\\\", "").replace('\\"', "")
    nodes, inside = 0, False
    for start in range(0, len(text), _CHUNK):
        parts = text[start : start + _CHUNK].split('"')
        nodes += sum(map("".join(parts[inside::2]).count, ",:[{"))
        inside ^= len(parts) % 2 == 0
    return nodes
