package cli

import (
	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
)

func (c *cli) printAWX(check report.AWX, request ops.AWXCheckRequest) {
	if c.flags.json() {
		check.Instances, check.Images, check.Findings = list(check.Instances), list(check.Images), list(check.Findings)
		c.out.json(check)
		return
	}
	var rows [][]string
	for _, image := range check.Images {
		rows = append(rows, []string{image.Role, image.State, image.Image, image.Source})
	}
	c.out.print(append(c.out.table([]string{"ROLE", "STATE", "IMAGE", "SOURCE"}, rows), c.out.findings(check.Findings)...)...)
}

func (c *cli) instanceHeading(instance report.AWXInstance) []string {
	return []string{c.out.Strong(instance.Name) + ": " + instance.State}
}
