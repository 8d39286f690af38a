package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	htmltomarkdown "github.com/JohannesKaufmann/html-to-markdown/v2"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"
)

// maxPart leaves room in 32 KiB for the lines around a part.
const maxPart = 31 << 10

// readable returns a body as UTF-8 text, and a page as Markdown.
func readable(ctx context.Context, body []byte, contentType string, from *url.URL) (string, error) {
	kind, _, _ := mime.ParseMediaType(cmp.Or(contentType, http.DetectContentType(body)))
	// The guess looks only at the first KiB, where most UTF-8 is still plain ASCII.
	if codec, _, certain := charset.DetermineEncoding(body, contentType); certain || !utf8.Valid(body) {
		body, _ = codec.NewDecoder().Bytes(body) // it replaces what it cannot read
	}
	if bytes.IndexByte(body, 0) >= 0 {
		return "", fmt.Errorf("this is %.100s, and not text, an image or a PDF", kind)
	}
	text := strings.TrimPrefix(string(body), "\uFEFF")
	if kind != "text/html" && kind != "application/xhtml+xml" {
		return text, nil
	}
	page, err := html.Parse(strings.NewReader(text))
	if err != nil {
		return "", err
	}
	if prepare(page, from, 0, maxWork) < 0 {
		return "", errors.New("the page is too intricate to turn into text")
	}
	markdown, err := htmltomarkdown.ConvertNode(page, converter.WithContext(ctx))
	return string(markdown), err
}

// maxWork bounds the bytes that a conversion copies. Each level of a page copies
// and may indent all that is under it, so a small page can cost gigabytes.
const maxWork = 512 << 20

// prepare makes links absolute, and table rows into lines. It returns what is left of work.
func prepare(node *html.Node, from *url.URL, depth, work int) int {
	size := len(node.Data) + depth*(1+strings.Count(node.Data, "\n"))
	for i, attribute := range node.Attr {
		if attribute.Key == "href" || attribute.Key == "src" {
			node.Attr[i].Val = absolute(from, attribute.Val)
			size += 4 * len(node.Attr[i].Val)
		}
	}
	// The converter's own tables are grids, as large as any colspan asks.
	switch node.DataAtom {
	case atom.Td, atom.Th:
		node.AppendChild(&html.Node{Type: html.TextNode, Data: " | "})
	case atom.Tr:
		node.AppendChild(&html.Node{Type: html.ElementNode, Data: "br"})
	}
	work -= size * depth
	for child := node.FirstChild; child != nil && work >= 0; child = child.NextSibling {
		work = prepare(child, from, depth+1, work)
	}
	return work
}

// absolute returns a link in a form that can be fetched. Inline data is only noise.
func absolute(from *url.URL, link string) string {
	to, err := from.Parse(strings.TrimSpace(link))
	if err != nil || to.Scheme == "data" {
		return ""
	}
	to.User = nil
	return to.String()
}

// part returns the text from a byte offset, up to the end of a line if it must stop early.
func part(text string, offset int) (string, error) {
	if text == "" {
		return "[The page has no text. It may need JavaScript, which is not run.]", nil
	}
	if offset < 0 || offset >= len(text) {
		return "", fmt.Errorf("offset %d is outside the text, which has %d bytes", offset, len(text))
	}
	rest := text[offset:]
	if len(rest) <= maxPart {
		return strings.ToValidUTF8(rest, ""), nil
	}
	size := strings.LastIndexByte(rest[:maxPart], '\n') + 1
	if size < maxPart/2 {
		for size = maxPart; size > maxPart-utf8.UTFMax && !utf8.RuneStart(rest[size]); {
			size--
		}
	}
	return fmt.Sprintf("%s\n[The text goes on to byte %d: fetch again with offset=%d.]", strings.ToValidUTF8(rest[:size], ""), len(text), offset+size), nil
}
