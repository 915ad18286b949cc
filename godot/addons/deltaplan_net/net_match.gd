extends NetMatchNode
## The autoload NetMatch. It holds the phases and the error codes; [NetMatchNode] has the rest.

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

## The script can't serve as rules. The text says why.
const ERROR_BAD_RULES: String = "BAD_RULES"
## This game has no rules of that name.
const ERROR_UNKNOWN_RULES: String = "UNKNOWN_RULES"
## This game has another version of the rules.
const ERROR_RULES_MISMATCH: String = "RULES_MISMATCH"
## The call needs a zone.
const ERROR_NOT_IN_ZONE: String = "NOT_IN_ZONE"
## The call needs this game to be in no zone.
const ERROR_IN_ZONE: String = "IN_ZONE"
## Only the zone's leader may make the call.
const ERROR_NOT_LEADER: String = "NOT_LEADER"
## An argument can't be used. The text says why.
const ERROR_BAD_VALUE: String = "BAD_VALUE"
## The call must wait for the match's end.
const ERROR_MATCH_RUNNING: String = "MATCH_RUNNING"
## This game has lost touch with players who may be playing on.
const ERROR_CUT_OFF: String = "CUT_OFF"
## No match is running.
const ERROR_NOT_RUNNING: String = "NOT_RUNNING"
## No worker has the rules, or room.
const ERROR_NO_WORKER: String = "NO_WORKER"
## The server's database is down.
const ERROR_STORAGE_DOWN: String = "STORAGE_DOWN"
## The game asks or sends more than it may. Try again later.
const ERROR_TOO_FAST: String = "TOO_FAST"
## The server or the authority is too old, or isn't set up for the request.
const ERROR_UNSUPPORTED_REQUEST: String = "UNSUPPORTED_REQUEST"
## A limit, which the text names.
const ERROR_LIMIT_REACHED: String = "LIMIT_REACHED"
## What was awaited has been called off, or the leader has aborted the match.
const ERROR_CANCELLED: String = "CANCELLED"
## The server can't be reached, or doesn't answer.
const ERROR_CONNECT_FAILED: String = "CONNECT_FAILED"
## The server wants another version of the game, or has another release of the addon.
const ERROR_VERSION_MISMATCH: String = "VERSION_MISMATCH"
## [code]set_player[/code] hasn't been called, or the server takes no such player.
const ERROR_NO_PLAYER: String = "NO_PLAYER"
## The server's operator has banned this player. The text has the reason.
const ERROR_BANNED: String = "BANNED"
## The rules have no such mode.
const ERROR_UNKNOWN_MODE: String = "UNKNOWN_MODE"
## The search has found no match in 10 minutes.
const ERROR_NO_OPPONENT: String = "NO_OPPONENT"
## A queue's match was aborted before its start, because a player didn't come.
const ERROR_NO_SHOW: String = "NO_SHOW"
## The server's operator has aborted the match.
const ERROR_ENDED_BY_OPERATOR: String = "ENDED_BY_OPERATOR"
## The text is no ticket.
const ERROR_TICKET_MALFORMED: String = "TICKET_MALFORMED"
## The ticket's signature is wrong.
const ERROR_TICKET_FORGED: String = "TICKET_FORGED"
## The ticket's time is over.
const ERROR_TICKET_EXPIRED: String = "TICKET_EXPIRED"
## The ticket is for another zone.
const ERROR_TICKET_FOREIGN: String = "TICKET_FOREIGN"
## The ticket has been shown before.
const ERROR_TICKET_REUSED: String = "TICKET_REUSED"
## Another pilot has shown a ticket for that player.
const ERROR_TICKET_IN_USE: String = "TICKET_IN_USE"
## The rules have no such command.
const ERROR_UNKNOWN_COMMAND: String = "UNKNOWN_COMMAND"
## A command's arguments don't fit its signature, or are too large.
const ERROR_BAD_ARGUMENTS: String = "BAD_ARGUMENTS"
## Another command got in first.
const ERROR_STALE_REVISION: String = "STALE_REVISION"
## This game has no slot in the match.
const ERROR_NOT_A_PLAYER: String = "NOT_A_PLAYER"
## The match or the node was gone before the command was answered.
const ERROR_NO_ANSWER: String = "NO_ANSWER"
## The rules have failed.
const ERROR_SCRIPT_ERROR: String = "SCRIPT_ERROR"
## The rules have left a state that can't be stored.
const ERROR_BAD_STATE: String = "BAD_STATE"
## The match was aborted, because the rules gave [code]finish[/code] a result that can't be used.
const ERROR_BAD_RESULT: String = "BAD_RESULT"
## The rules go another way when they are played again.
const ERROR_NOT_DETERMINISTIC: String = "NOT_DETERMINISTIC"
## Nobody could go on with the match, or a command was lost with its authority.
const ERROR_AUTHORITY_LOST: String = "AUTHORITY_LOST"
## The match was aborted, because its journal is too large.
const ERROR_JOURNAL_FULL: String = "JOURNAL_FULL"
## A worker's lobby was aborted, because it was open for too long.
const ERROR_LOBBY_EXPIRED: String = "LOBBY_EXPIRED"
## The match was aborted, because its rules keep killing workers.
const ERROR_RULES_CRASHED: String = "RULES_CRASHED"
## The match hasn't ended, or its journal is gone.
const ERROR_NO_REPLAY: String = "NO_REPLAY"
## The file is no replay, or it is damaged.
const ERROR_BAD_REPLAY: String = "BAD_REPLAY"
## A later version of the addon wrote the replay.
const ERROR_NEWER_REPLAY: String = "NEWER_REPLAY"
