package search

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
)

func rankVectors(ctx context.Context, index Index, prefixes []string, vector []float32, depth int) ([]Match, error) {
	var near []Match
	for _, prefix := range prefixes {
		more, err := index.Nearest(ctx, prefix, vector, depth)
		if err != nil {
			return nil, err
		}
		near = append(near, more...)
	}
	return best(slices.DeleteFunc(near, func(m Match) bool { return !(m.Score > 0) }), depth), nil
}

// fuse joins rankings by reciprocal rank, which needs no common scale for their scores.
func fuse(rankings ...[]Match) []Match {
	const damping = 60
	scores := map[Ref]float64{}
	for _, ranking := range rankings {
		for i, m := range ranking {
			scores[m.Ref] += 1 / float64(damping+1+i)
		}
	}
	return top(scores, len(scores))
}

// Cosine returns how alike two vectors are, from -1 to 1. It is 0 if their lengths differ.
func Cosine(a, b []float32) float64 {
	if len(a) != len(b) {
		return 0
	}
	var ab, aa, bb float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	if ab == 0 {
		return 0
	}
	return ab / math.Sqrt(aa*bb)
}

// EncodeVector returns a vector as four bytes a number.
func EncodeVector(vector []float32) []byte {
	data := make([]byte, 0, 4*len(vector))
	for _, x := range vector {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(x))
	}
	return data
}

// DecodeVector undoes [EncodeVector].
func DecodeVector(data []byte) []float32 {
	vector := make([]float32, len(data)/4)
	for i := range vector {
		vector[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return vector
}
