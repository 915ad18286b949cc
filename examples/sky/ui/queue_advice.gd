class_name QueueAdvice
extends RefCounted
## What the launch queue's time limit means for the player, for the HUD and the menu that hides it.


## It is empty while the limit doesn't concern them.
static func about(turn: Turn) -> String:
	if turn.is_missed:
		return TranslationServer.translate("Your minute on the ramp ran out, so others go first.")
	if turn.left_s == INF:
		return ""
	var sentence := TranslationServer.translate("Launch within %d s, or others go first.")
	return sentence % ceili(turn.left_s)
