package awxstandin

import (
	"cmp"
	"fmt"
)

var backup = role{"backup", backups, []task{
	{"Look up details for this backup object", (*run).skipFinishedBackup},
	{"Create PVC for backup", (*run).makeBackupClaim},
	{"Create management pod from the template", (*run).startManagementPod},
	{"Write pg_dump to backup on PVC", (*run).dump},
	{"Update CR Backup status", (*run).finishBackup},
}}

func (r *run) managementPod() string { return r.name + "-db-management" }

func (r *run) backupClaim() string {
	return cmp.Or(r.text("backup_pvc"), r.text("deployment_name")+"-backup-claim")
}

func (r *run) skipFinishedBackup() error {
	if textAt(r.object.Object, "status", "backupDirectory") != "" {
		return errFinished
	}
	return r.remove(pods, r.managementPod())
}

func (r *run) makeBackupClaim() error {
	if r.text("backup_pvc") == "" {
		return r.create(claims, r.backupClaim(), false, fields{"spec": claimSpec("ReadWriteOnce", cmp.Or(r.text("backup_storage_requirements"), "5Gi"), r.text("backup_storage_class"))})
	}
	claim, err := r.get(claims, r.backupClaim())
	if claim == nil && err == nil {
		return fmt.Errorf("%s does not exist, please create this pvc first", r.backupClaim())
	}
	return err
}

// startManagementPod takes its image from the backup's own spec. That of the AWX object is not read.
func (r *run) startManagementPod() error {
	container := r.container(r.managementPod(), r.postgresImage(), PartIdle, "")
	container["volumeMounts"] = []fields{{"name": "backup", "mountPath": "/backups"}}
	spec := fields{"containers": []fields{container}, "volumes": []fields{{"name": "backup", "persistentVolumeClaim": fields{"claimName": r.backupClaim()}}}}
	if err := r.create(pods, r.managementPod(), true, fields{"spec": spec}); err != nil {
		return err
	}
	pod, err := r.get(pods, r.managementPod())
	if err != nil {
		return err
	}
	return r.wait(pod != nil && isReady(*pod), r.Patience)
}

// dump writes nothing. It needs the instance, and takes a while.
func (r *run) dump() error {
	instance, err := r.get(instances, r.text("deployment_name"))
	if instance == nil {
		return cmp.Or(err, fmt.Errorf("there is no AWX named %s", r.text("deployment_name")))
	}
	return r.wait(!r.now.Before(r.since.Add(r.Lag)), r.Lag)
}

func (r *run) finishBackup() error {
	if err := r.remove(pods, r.managementPod()); err != nil {
		return err
	}
	return r.setStatus(fields{"backupClaim": r.backupClaim(), "backupDirectory": "/backups/tower-openshift-backup-" + r.now.UTC().Format("2006-01-02-150405")})
}
