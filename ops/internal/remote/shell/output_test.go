package shell

import (
	"fmt"
	"slices"
	"testing"
)

func TestSectionsSurviveAnySplit(t *testing.T) {
	const stream = "noise MARMARK:start\nMAfirst MARK MARK:0\nMARK:0\nthird\nMARK:42\n"
	want := []string{"MAfirst MARK =0", "=0", "third\n=42"}
	for size := 1; size <= len(stream); size++ {
		got := make([]string, len(want))
		s := sections{
			marker: []byte("MARK:"),
			text: func(call int, data []byte) {
				if len(data) > 0 {
					got[call] += string(data)
				}
			},
			end: func(call, status int) { got[call] += fmt.Sprint("=", status) },
		}
		for chunk := range slices.Chunk([]byte(stream), size) {
			s.write(chunk)
		}
		if !slices.Equal(got, want) || string(s.noise) != "noise MAR" {
			t.Errorf("in reads of %d bytes: got %q after the noise %q", size, got, s.noise)
		}
	}
}
