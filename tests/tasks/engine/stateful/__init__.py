"""Random days in the life of a small estate, held against the guarantees after every move.

estate      the tasks, and the values that each of their options may take
actions     what workers, the clock and people who launch and edit may do: add a `@rule`
operating   the same for the operator's actions
driver      does it to the engine, and notes it in the ledger
ledger      what the test knows, without asking the engine's rules
decisions   the ledger's holds, skips, forces, approvals and acknowledgements
readiness   what keeps a run from starting, by the ledger
invariants  what must hold: add a function with `@guarantee`
"""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{each}" for each in ("actions", "operating", "driver", "invariants"))
)
