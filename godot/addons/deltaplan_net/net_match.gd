extends NetMatchNode
## The autoload NetMatch. It holds the phases; [NetMatchNode] has the rest.

## There is no match.
const PHASE_NONE: String = "none"
## Players get ready.
const PHASE_LOBBY: String = "lobby"
## The state is built, and the clock waits until every player has it.
const PHASE_LOADING: String = "loading"
## Ticks and commands run.
const PHASE_RUNNING: String = "running"
## This game has lost touch with the authority, or the result waits for an absent player.
const PHASE_RECOVERING: String = "recovering"
## The rules or the time limit have ended the match.
const PHASE_FINISHED: String = "finished"
## The match has ended with no winner.
const PHASE_ABORTED: String = "aborted"
