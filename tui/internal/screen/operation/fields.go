package operation

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
)

// A field is named after the flag or the argument that it stands for.

func toggle(name string, on *bool, hint string) dialog.Field {
	return dialog.Field{Name: name, Hint: hint, On: on}
}

// text starts with what value holds.
func text(name string, value *string, hint string) dialog.Field {
	return dialog.Field{Name: name, Hint: hint, Text: *value, Set: func(typed string) error {
		*value = typed
		return nil
	}}
}

// checked runs check on a text that is not empty.
func checked(field dialog.Field, check func(string) error) dialog.Field {
	set := field.Set
	field.Set = func(typed string) error {
		if err := set(typed); err != nil || typed == "" {
			return err
		}
		return check(typed)
	}
	return field
}

func required(field dialog.Field) dialog.Field {
	set := field.Set
	field.Set = func(typed string) error {
		if typed == "" {
			return errors.New("This is needed. " + field.Hint)
		}
		return set(typed)
	}
	return field
}

// pattern refuses commas alone, which would mean all.
func pattern(field dialog.Field) dialog.Field {
	return checked(field, func(typed string) error {
		if strings.Trim(typed, ", ") == "" {
			return errors.New("give a name before the comma")
		}
		return nil
	})
}

func list(name string, values *[]string, hint string) dialog.Field {
	return pattern(dialog.Field{Name: name, Hint: hint + " Put commas between several.", Set: func(typed string) error {
		*values = nil
		for value := range strings.SplitSeq(typed, ",") {
			if value = strings.TrimSpace(value); value != "" {
				*values = append(*values, value)
			}
		}
		return nil
	}})
}

func duration(name string, value *time.Duration, hint string) dialog.Field {
	return dialog.Field{Name: name, Hint: hint, Set: func(typed string) (err error) {
		if *value, err = time.ParseDuration(cmp.Or(typed, "0")); err != nil || typed != "" && *value <= 0 {
			return errors.New("give a time above 0, such as 90s or 10m")
		}
		return nil
	}}
}

func number(name string, value *int, most int, hint string) dialog.Field {
	return dialog.Field{Name: name, Hint: hint, Set: func(typed string) (err error) {
		if *value, err = strconv.Atoi(cmp.Or(typed, "0")); err != nil || typed != "" && (*value <= 0 || *value > most) {
			return fmt.Errorf("give a number from 1 to %d", most)
		}
		return nil
	}}
}

func (t Target) limit(value *string) dialog.Field {
	*value = t.Marked
	return pattern(text("--limit", value, "Change only the nodes that match this pattern. Empty means all."))
}

func (t Target) nodes(value *string) dialog.Field {
	*value = cmp.Or(t.Marked, t.Node)
	return required(pattern(text("NODES", value, "Names or an Ansible pattern, such as workers or all.")))
}

func skipUnreachable(on *bool) dialog.Field {
	return toggle("--skip-unreachable", on, "Go on without the nodes that do not answer, where that is safe.")
}

func showSecrets(on *bool) dialog.Field {
	return toggle("--show-secrets", on, "Show secrets in clear, to anyone who sees or records the screen.")
}

// lines is bounded by what the log screen keeps.
func lines(value *int) dialog.Field {
	return number("--lines", value, 5000, "How many past lines to start with; 100 by default.")
}
