package journal

import (
	"fmt"
	"strconv"
	"strings"
)

// An Address names one wait of a callback step, as RUN.STEP.NUMBER. The number grows
// whenever the step, or one that hands its address out, is done again.
type Address struct {
	Run, Step string
	Number    int
}

func (a Address) String() string { return fmt.Sprintf("%s.%s.%d", a.Run, a.Step, a.Number) }

// ParseAddress is the inverse of [Address.String].
func ParseAddress(text string) (a Address, _ error) {
	run, rest, _ := strings.Cut(text, ".")
	step, number, _ := strings.Cut(rest, ".")
	a.Run, a.Step = run, step
	if a.Number, _ = strconv.Atoi(number); a.Number < 1 || a.String() != text {
		return a, fmt.Errorf("%.100q is not the address of a callback: use the value of steps.NAME.address, which is RUN.STEP.NUMBER", text)
	}
	return a, nil
}

// CallbackReceived gives a workflow a result, which it keeps until a step waits at that address.
type CallbackReceived struct {
	Address string `json:"address"`
	Result  string `json:"result"`
	By      string `json:"by,omitzero"`
}
