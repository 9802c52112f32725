"""Every projection of this release."""

from runstone.projections.catalog.projection import CATALOG
from runstone.projections.history.projection import HISTORY
from runstone.projections.leaderboard.projection import LEADERBOARD
from runstone.projections.provenance.projection import PROVENANCE
from runstone.projections.traces.projection import TRACES

PROJECTIONS = (HISTORY, PROVENANCE, LEADERBOARD, TRACES, CATALOG)
