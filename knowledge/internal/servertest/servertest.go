// Package servertest has the checks that the back ends on a server share.
package servertest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/agentos/agentos/knowledge"
)

// WrongURLs checks that each kind of wrong URL gets advice, and that its password stays out of it.
func WrongURLs[S knowledge.Store](t *testing.T, scheme string, open func(context.Context, string) (S, error)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	for pattern, want := range map[string]string{
		"SCHEME://me:s3cret@HOST/0":       "check the URL",
		"SCHEME://me:s3cret%zz@HOST/0":    "not valid",
		"SCHEME://me:12/s3cret@HOST/0":    "not valid",
		"SCHEME://me:12?s3cret@HOST/0":    "not valid",
		"SCHEME://me:12#s3cret@HOST/0":    "not valid",
		"SCHEME://me:a@s3cret/b@HOST/0":   "not valid",
		"SCHEME://me:s3cret@HOST:port/0":  "not valid",
		"SCHEME:me:s3cret@HOST":           "not valid",
		"https://me:s3cret@HOST/password": "not valid",
		"":                                "not valid",
	} {
		_, err := open(t.Context(), strings.NewReplacer("SCHEME", scheme, "HOST", listener.Addr().String()).Replace(pattern))
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "s3cret") {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

// Search times one search of 10,000 passages, each of 40 words with Zipf's frequencies and a vector of 384 numbers.
func Search(b *testing.B, s knowledge.Store) {
	random := rand.New(rand.NewPCG(1, 2))
	words := rand.NewZipf(random, 1.1, 10, 20000)
	vector := func() []float32 {
		v := make([]float32, 384)
		for i := range v {
			v[i] = float32(random.NormFloat64())
		}
		return v
	}
	for folder := range 20 {
		writes := make([]knowledge.Write, 500)
		for i := range writes {
			var text []byte
			for range 40 {
				text = fmt.Appendf(text, "w%d ", words.Uint64())
			}
			writes[i].Path, writes[i].Text, writes[i].Vectors = fmt.Sprint("docs/", folder, "/", i), string(text), [][]float32{vector()}
		}
		if err := s.Commit(b.Context(), "", writes); err != nil {
			b.Fatal(err)
		}
	}
	for name, v := range map[string][]float32{"words": nil, "fused": vector()} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				found, err := s.Search(b.Context(), knowledge.Query{Folders: []string{"docs"}, Text: "w30 w300 w3000", Vector: v, Limit: 10})
				if len(found) != 10 {
					b.Fatal(len(found), err)
				}
			}
		})
	}
}
