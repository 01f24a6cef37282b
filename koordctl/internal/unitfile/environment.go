package unitfile

import "strings"

// ParseEnvironment reads an EnvironmentFile. As for systemd, "export NAME=" sets nothing that can be used,
// and a # after a value is part of it.
func ParseEnvironment(text string) map[string]string {
	variables := map[string]string{}
	for {
		text = strings.TrimLeft(text, blanks)
		if text == "" {
			return variables
		}
		end := strings.IndexAny(text, "\r\n")
		if end < 0 {
			end = len(text)
		}
		name, _, isAssignment := strings.Cut(text[:end], "=")
		if !isAssignment || IsComment(name) {
			text = text[end:]
			continue
		}
		variables[strings.TrimRight(name, blanks)], text = cutValue(text[len(name)+1:])
	}
}

// cutValue reads any quoted parts, and then bare text in which quotes mean nothing.
func cutValue(text string) (value, rest string) {
	var out []byte
	for {
		text = strings.TrimLeft(text, " \t")
		if text == "" || text[0] != '"' && text[0] != '\'' {
			break
		}
		quote, i := text[0], 1
		for ; i < len(text) && text[i] != quote; i++ {
			if quote == '"' && text[i] == '\\' && i+1 < len(text) && strings.IndexByte("\"\\`$\n", text[i+1]) >= 0 {
				i++
				if text[i] == '\n' {
					continue
				}
			}
			out = append(out, text[i])
		}
		text = text[min(i+1, len(text)):]
	}
	kept, i := len(out), 0
	for ; i < len(text) && text[i] != '\n' && text[i] != '\r'; i++ {
		escaped := text[i] == '\\'
		if escaped {
			i++
			if i == len(text) || text[i] == '\n' || text[i] == '\r' {
				continue
			}
		}
		out = append(out, text[i])
		if escaped || text[i] != ' ' && text[i] != '\t' {
			kept = len(out)
		}
	}
	return string(out[:kept]), text[min(i, len(text)):]
}

// QuoteEnvironment returns value in the form that ParseEnvironment reads back unchanged.
func QuoteEnvironment(value string) string {
	if !strings.ContainsAny(value, blanks+"\"'\\`$#;") {
		return value
	}
	return `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`, "`", "\\`", `$`, `\$`).Replace(value) + `"`
}
