"""The fast reader, for the block style that nearly all manifests use, with anchors, aliases and merges.

It spares importing and running the parser, which would add half to a render's time. It never reports a
fault: on anything that it is not sure of it gives up, and the full reader takes the whole document.
"""


class NeedsFullReader(Exception):
    """The text needs the full reader."""
