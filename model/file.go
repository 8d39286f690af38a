package model

import "strings"

// A File is an image or a PDF for a model to look at.
type File struct {
	Name string `json:"name,omitzero"`
	// Type is a media type that [FileType] returns.
	Type string `json:"type"`
	// Data is what a driver sends. The journal keeps it apart, under the hash Blob.
	Data []byte `json:"-"`
	Blob string `json:"blob"`
}

// PDF is the one type of file that is not an image.
const PDF = "application/pdf"

// FileType returns the media type of a file that models accept, going by its
// first bytes, or "" for any other.
func FileType[Bytes ~string | ~[]byte](data Bytes) string {
	switch head := string(data[:min(len(data), 12)]); {
	case strings.HasPrefix(head, "\x89PNG\r\n\x1a\n"):
		return "image/png"
	case strings.HasPrefix(head, "\xff\xd8\xff"):
		return "image/jpeg"
	case strings.HasPrefix(head, "GIF87a"), strings.HasPrefix(head, "GIF89a"):
		return "image/gif"
	case strings.HasPrefix(head, "RIFF") && strings.HasSuffix(head, "WEBP"):
		return "image/webp"
	case strings.HasPrefix(head, "%PDF-"):
		return PDF
	}
	return ""
}
