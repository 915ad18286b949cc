extends NetPilotsNode
## The autoload NetPilots. It holds the phases, as samples give them; [NetPilotsNode] has the rest.

## Standing with the wing.
const PHASE_STAND: String = "STAND"
## Carrying the wing.
const PHASE_WALK: String = "WALK"
## On the launch run.
const PHASE_RUN: String = "RUN"
## In free flight.
const PHASE_FLY: String = "FLY"
## Down safely.
const PHASE_LANDED: String = "LANDED"
## Down hard.
const PHASE_CRASHED: String = "CRASHED"
## Being towed to a friend.
const PHASE_TOW: String = "TOW"
