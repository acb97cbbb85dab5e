package awx

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// atRisk names what changes of that which can touch the data. A pin of the very image that runs is no change of the application.
func (p *install) atRisk() (changes []string) {
	if p.found == nil || p.found.deployment("web") == nil {
		return nil
	}
	for _, i := range p.check.images {
		switch live := i.inCluster; {
		case live == nil || sameImage(live.Image, i.pinned.String()):
		case i.Role == rolePostgres:
			changes = append(changes, "the database's image")
		case sameTag(live.declared, i.pinned) && slices.Equal(live.RunningDigests, []string{i.pinned.Digest}):
		case i.Role == roleApp:
			changes = append(changes, "the application")
		case i.Role == roleOperator:
			changes = append(changes, "the operator")
		}
	}
	return changes
}

func (p *install) planBackup(ctx context.Context) ([]run.Step, error) {
	changes := p.atRisk()
	if len(changes) == 0 {
		return nil, nil
	}
	if !p.choices.Backup {
		p.declared.add(p.findings, report.Warning, "awx-no-backup", "", "this changes %s; only a backup can take back what that does to the data", strings.Join(changes, " and ")).Offer(Backup)
		return nil, nil
	}
	spec := map[string]any{"deployment_name": p.name}
	if postgres := p.pinned(rolePostgres); postgres.Repository != "" { // a backup does not read the instance's
		for _, f := range backupRule.fields(postgres) {
			spec[f.key] = f.text
		}
	}
	claim := p.name + "-backup-claim"
	if p.boundClaim(func(name string) bool { return name == claim }) != nil {
		spec["backup_pvc"] = claim
	} else if err := p.chooseBackupClass(ctx, spec); err != nil {
		return nil, err
	}
	return []run.Step{{Name: "backup", Title: "Back up " + p.declared.id(), Diff: "+ AWXBackup, into the claim " + claim + "\n", Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error { return p.backUp(ctx, task, spec) }}}, nil
}

// chooseBackupClass takes the database's class if that has another volume to give, and else the default.
func (p *install) chooseBackupClass(ctx context.Context, spec map[string]any) error {
	offered, err := p.readOffer(ctx)
	class := p.found.text("postgres_storage_class")
	if cause, _ := offered.lackOfStorage(class, ""); cause == "" && class != "" {
		spec["backup_storage_class"] = class
	} else if cause, _ := offered.lackOfStorage("", ""); cause != "" {
		p.declared.add(p.findings, report.Error, "awx-storage", "", "the backup would get no volume: %s", cause).Fix("make the claim %s-backup-claim yourself", p.name)
	}
	return err
}

func (p *install) backUp(ctx context.Context, task *run.Task, spec map[string]any) error {
	// Its pod's name adds -db-management, and it is a label's value too.
	name := fmt.Sprintf("%s-%s", strings.TrimSuffix(fmt.Sprintf("%.30s", p.name), "-"), time.Now().UTC().Format("20060102-150405"))
	backup := &unstructured.Unstructured{Object: map[string]any{"apiVersion": backups.GroupVersion().String(), "kind": "AWXBackup", "spec": spec,
		"metadata": map[string]any{"name": name, "namespace": p.namespace}}}
	err := p.API(ctx, func(client *kube.Client) error {
		_, err := client.Apply(ctx, backups, backup, false)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot make the AWXBackup: %w", err)
	}
	return p.watch(ctx, task, func(ctx context.Context, live *Live) (waitingFor string, err error) {
		var now *unstructured.Unstructured
		err = p.API(ctx, func(client *kube.Client) (err error) {
			now, err = client.Object(ctx, backups, p.namespace, name)
			return err
		})
		switch {
		case err != nil:
			return "the API (" + err.Error() + ")", nil
		case now == nil:
			return "", fmt.Errorf("the AWXBackup %s has been deleted", name)
		case backedUp(now):
			task.Logf("the AWXBackup %s is in the claim %s, at %s", name, kube.Text(now.Object, "status", "backupClaim"), kube.Text(now.Object, "status", "backupDirectory"))
			return "", nil
		}
		waitingFor = "the AWXBackup " + name
		if ns := live.namespaces[p.namespace]; ns != nil {
			waitingFor += troubleOf(ns.podsOf(&metav1.LabelSelector{MatchLabels: map[string]string{partOfLabel: name}}))
		}
		if (&instance{manifest: now}).failing() {
			waitingFor += "; " + p.lastFailure(ctx, live, p.namespace)
		}
		return waitingFor, nil
	})
}
