package widget

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

// NodeTitle names a node and its state.
func NodeTitle(look Look, node report.NodeDetail) string {
	alias := ""
	if node.NodeName != "" && node.NodeName != node.Name {
		alias = "Node " + node.NodeName
	}
	return look.Join(look.Strong(node.Name), look.NodeState(node.NodeStatus), node.Role, node.Version, node.Address, alias)
}

func cores(milli int64) string { return fmt.Sprintf("%.2f", float64(milli)/1000) }

func milliCores(milli int64) string { return fmt.Sprint(milli, "m") }

func gibibytes(bytes int64) string { return fmt.Sprintf("%.1f", float64(bytes)/(1<<30)) }

func mebibytes(bytes int64) string { return fmt.Sprint(bytes>>20, "Mi") }

// NodeUsage has a line each for CPU, memory and disk. With a barWidth of 0 there are no bars.
func NodeUsage(look Look, node report.NodeDetail, barWidth, width int) []string {
	row := func(name string, use report.Usage, figure func(int64) string, unit string) []string {
		total := max(*cmp.Or(use.Total, new(int64(0))), 0)
		share, used, requested := "", look.Muted("unknown"), ""
		if node.State == Connecting {
			used = look.Muted("asking")
		}
		switch {
		case use.Used != nil && total > 0:
			percent := int(min(max(*use.Used*100/total, 0), 100))
			style := look.Good
			if percent >= 90 {
				style = look.Bad
			} else if percent >= 80 {
				style = look.Warning
			}
			share, used = fmt.Sprintf("%3d%%", percent), figure(*use.Used)+" of "+figure(total)+" "+unit
			if barWidth > 0 {
				share = Bar(look, style, max(percent*barWidth/100, min(percent, 1)), barWidth, barWidth) + " " + share
			}
		case total > 0:
			used += look.Muted(" of " + figure(total) + " " + unit)
		}
		if use.Requested != nil {
			if requested = "requests " + figure(*use.Requested); total > 0 {
				requested += fmt.Sprintf(" (%d%%)", *use.Requested*100/total)
			}
		}
		return []string{look.Muted(name), share, used, requested}
	}
	return Columns(look, [][]string{row("CPU", node.CPU, cores, "cores"), row("Memory", node.Memory, gibibytes, "GiB"), row("Disk", node.Disk, gibibytes, "GiB")}, width)
}

// UsageSource says who measured what a node uses.
func UsageSource(look Look, node report.NodeDetail) string {
	if node.UsageSource == "" {
		return ""
	}
	return look.Join(look.Muted("measured by the "+node.UsageSource), look.Stale(node.UsageStale))
}

// Condition tells a condition by glyph and name.
func (l Look) Condition(condition report.NodeCondition) string {
	switch {
	case condition.Fault:
		return l.Bad(l.Glyphs.Failed + " " + condition.Type)
	case condition.Status == "Unknown":
		return l.Muted(l.Glyphs.Pending + " " + condition.Type)
	}
	return l.Good(l.Glyphs.Healthy) + " " + condition.Type
}

// PodHeader heads the cells of PodRow.
func PodHeader() []string {
	return []string{"POD", "STATE", "CPU", "MEMORY", "RESTARTS", "REQUESTS", "PROBLEM"}
}

// PodRow has a dash for what is not known.
func PodRow(look Look, pod report.NodePod) []string {
	state := look.Good(look.Glyphs.Healthy + " " + pod.State)
	if pod.Problem != "" {
		state = look.Warning(look.Glyphs.Warning + " " + pod.State)
	} else if pod.State != "Running" {
		state = look.Muted(look.Glyphs.Done + " " + pod.State)
	}
	figure := func(n *int64, format func(int64) string) string {
		if n == nil {
			return "-"
		}
		return format(*n)
	}
	var requests []string
	if n := pod.CPU.Requested; n != nil && *n > 0 {
		requests = append(requests, milliCores(*n))
	}
	if n := pod.Memory.Requested; n != nil && *n > 0 {
		requests = append(requests, mebibytes(*n))
	}
	return []string{pod.Namespace + "/" + pod.Name, state, figure(pod.CPU.Used, milliCores), figure(pod.Memory.Used, mebibytes), strconv.Itoa(pod.Restarts),
		cmp.Or(strings.Join(requests, ", "), "none"), pod.Problem}
}

// Moment is a time to the minute. Unlike an age, it needs no new frame as time passes.
func Moment(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format("01-02 15:04")
}

// NodeEvents draws events in the order given.
func NodeEvents(look Look, events []report.NodeEvent, width int) (lines []string) {
	for _, event := range events {
		glyph, text := look.Muted(look.Glyphs.Note), event.Reason+": "+event.Message
		if event.Type == "Warning" {
			glyph = look.Warning(look.Glyphs.Warning)
		}
		if event.Pod != "" {
			text = event.Pod + ": " + text
		}
		if event.Count > 1 {
			text += fmt.Sprintf(" (%d times)", event.Count)
		}
		lines = append(lines, Hang(look.Muted(Moment(event.Time))+" "+glyph+" ", text, Plain, width)...)
	}
	return lines
}
