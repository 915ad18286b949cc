extends Logger
## Keeps the text of each warning and error.

var texts = []


func _log_error(_function, _file, _line, code, rationale, _notify, _type, _backtraces):
	texts.append(code + rationale)
