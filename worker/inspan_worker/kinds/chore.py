"""Work that a change has made with no agent: a merge, a revert, or only gating again. An agent mends it if need be."""

from dataclasses import replace

from inspan_worker.kinds.code import CODE

MERGE = REVERT = CODE
REGATE = replace(CODE, looks_for_culprits=True)
