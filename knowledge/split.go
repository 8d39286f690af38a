package knowledge

import (
	"strings"
	"unicode/utf8"
)

// MaxPassage is the most bytes in a passage.
const MaxPassage = 1200

// breaks lists where a passage may end, best first.
var breaks = [][]string{
	{"\n\n", "\n\r\n"},
	{". ", "! ", "? ", ".\n", "!\n", "?\n", "。", "！", "？"},
	{"\n"},
	{" ", "\t", "、", "，"},
}

// Split divides a text into passages, at the ends of paragraphs or else of
// sentences where it can. Only the space between them is left out. There is
// always at least one, and a text that fits in one is returned as it is.
func Split(text string) []string {
	if len(text) <= MaxPassage {
		return []string{text}
	}
	var passages []string
	for text = strings.TrimSpace(text); len(text) > MaxPassage; {
		end := passageEnd(text)
		passages = append(passages, strings.TrimSpace(text[:end]))
		text = strings.TrimSpace(text[end:])
	}
	return append(passages, text)
}

func passageEnd(text string) int {
	const shortest = MaxPassage / 4 // so that a heading stays with its text
	for _, marks := range breaks {
		end := 0
		for _, mark := range marks {
			if i := strings.LastIndex(text[:MaxPassage], mark); i >= shortest {
				end = max(end, i+len(mark))
			}
		}
		if end > 0 {
			return end
		}
	}
	end := MaxPassage
	for end > MaxPassage-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}
