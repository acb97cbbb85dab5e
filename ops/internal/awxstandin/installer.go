package awxstandin

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var installer = role{"installer", instances, []task{
	{"Check for presence of awx-web Deployment", (*run).honourAutoUpgrade},
	{"Patching labels to AWX kind", (*run).labelSelf},
	{"Create admin password secret", (*run).makeSecrets},
	{"Create Database configuration", (*run).configureDatabase},
	{"Scale down Deployment for migration", (*run).scaleDown},
	{"Create Database if no database is specified", (*run).applyDatabase},
	{"Wait for Database to initialize if managed DB", (*run).awaitDatabase},
	{"Apply Resources", (*run).applyResources},
	{"Set user provided awx app image", (*run).chooseApp},
	{"Set user provided redis image", (*run).chooseCache},
	{"Apply deployment resources", (*run).applyDeployments},
	{"Get the new resource pod information after updating resource.", (*run).awaitWeb},
	{"Create kubernetes job to perform the migration", (*run).migrate},
	{"Watch for the migration job to finish", (*run).awaitMigration},
	{"Create default metrics-utility Kubernetes CronJobs", (*run).applyMetrics},
	{"Update version status", (*run).reportStatus},
}}

func (r *run) honourAutoUpgrade() error {
	if r.spec["auto_upgrade"] != false {
		return nil
	}
	web, webErr := r.get(deployments, r.name+"-web")
	task, taskErr := r.get(deployments, r.name+"-task")
	if web != nil && task != nil {
		return errFinished
	}
	return errors.Join(webErr, taskErr)
}

func (r *run) labelSelf() error {
	return r.API.Patch(r.role.kind.GroupVersionResource, r.name, encode(fields{"metadata": fields{"labels": r.labels()}}))
}

// secret returns the Secret that field names if that exists, and else the one of the usual name, which it makes if need be.
func (r *run) secret(field, suffix string, data fields) (name string, err error) {
	if named, err := r.get(secrets, r.text(field)); named != nil || err != nil {
		return r.text(field), err
	}
	return r.name + suffix, r.create(secrets, r.name+suffix, r.spec["garbage_collect_secrets"] == true, fields{"stringData": data})
}

func (r *run) makeSecrets() (err error) {
	r.adminSecret, err = r.secret("admin_password_secret", "-admin-password", fields{"password": rand.Text()})
	for _, s := range []struct{ field, suffix, key string }{
		{"secret_key_secret", "-secret-key", "secret_key"}, {"", "-broadcast-websocket", "secret"},
		{"", "-receptor-ca", "tls.key"}, {"", "-receptor-work-signing", "work-private-key.pem"},
	} {
		if err == nil {
			_, err = r.secret(s.field, s.suffix, fields{s.key: rand.Text()})
		}
	}
	return err
}

func (r *run) applyResources() error {
	err := errors.Join(
		r.apply(secrets, r.name+"-app-credentials", fields{"stringData": fields{"execution_environments.py": r.environments()}}),
		r.apply(accounts, r.name, fields{}), r.applyService(), r.applyIngress())
	if err == nil && r.spec["projects_persistence"] == true && r.text("projects_existing_claim") == "" {
		spec := claimSpec(cmp.Or(r.text("projects_storage_access_mode"), "ReadWriteMany"), cmp.Or(r.text("projects_storage_size"), "8Gi"), r.text("projects_storage_class"))
		err = r.create(claims, r.name+"-projects-claim", true, fields{"spec": spec})
	}
	return err
}

// webPod is the newest that runs. During a rollout that may still be an old one.
func (r *run) webPod() (newest *unstructured.Unstructured, err error) {
	list, err := r.API.List(pods.GroupVersionResource, labelPrefix+"name="+r.name+"-web")
	for _, pod := range list {
		if textAt(pod.Object, "status", "phase") == "Running" && pod.GetDeletionTimestamp() == nil &&
			(newest == nil || pod.GetCreationTimestamp().After(newest.GetCreationTimestamp().Time)) {
			newest = &pod
		}
	}
	return newest, err
}

func (r *run) awaitWeb() error {
	if r.version = ""; r.replicas("web") == 0 {
		return nil
	}
	pod, err := r.webPod()
	if err != nil {
		return err
	}
	if pod != nil {
		if r.version, err = r.Version(pod); err == nil {
			r.webImage = new(imageOf(pod.Object, r.name+"-web", "spec"))
		}
	}
	return r.wait(r.webImage != nil, r.Patience)
}

func (r *run) migrationName() string {
	return r.name + "-migration-" + strings.ReplaceAll(r.version, "+", "-")
}

// migrationPending takes the version of the last whole run for that of the database.
func (r *run) migrationPending() bool {
	return r.version != "" && r.version != textAt(r.object.Object, "status", "version")
}

func (r *run) migrate() error {
	if !r.migrationPending() {
		return nil
	}
	pod := r.podSpec(r.trustContainers(), r.databaseClient("migration-job", PartMigrate, ""))
	pod["restartPolicy"] = "Never"
	metadata := fields{"labels": r.labels("version", r.versionLabel())}
	return r.create(jobs, r.migrationName(), true, fields{"metadata": metadata, "spec": fields{"template": fields{"metadata": metadata, "spec": pod}}})
}

// awaitMigration goes on when its time is up, as the real task does.
func (r *run) awaitMigration() error {
	if !r.migrationPending() {
		return nil
	}
	job, err := r.get(jobs, r.migrationName())
	if err == nil {
		err = r.wait(job != nil && valueAt(job.Object, "status", "succeeded") == int64(1), 3*r.Patience)
	}
	if errors.Is(err, errTimedOut) {
		r.logFailure(r.role.tasks[r.next].name, err)
		fmt.Fprintln(r.Log, "...ignoring")
		return nil
	}
	return err
}

func (r *run) applyMetrics() error {
	for _, job := range []struct{ suffix, flag, schedule string }{
		{"gather", "metrics_utility_enabled", "@hourly"}, {"report", "metrics_utility_enabled", "@monthly"}, {"gather-console", "metrics_utility_console_enabled", "@daily"},
	} {
		if r.spec[job.flag] != true {
			continue
		}
		name := r.name + "-metrics-utility-" + job.suffix
		pod, metadata := r.podSpec(nil, r.container(name, r.metricsImage(), PartOnce, "")), fields{"labels": r.labels("name", name)}
		pod["restartPolicy"] = "OnFailure"
		template := fields{"spec": fields{"template": fields{"metadata": metadata, "spec": pod}}}
		if err := r.apply(cronJobs, name, fields{"metadata": metadata, "spec": fields{"schedule": job.schedule, "jobTemplate": template}}); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) reportStatus() error {
	status := fields{"image": r.app, "adminUser": cmp.Or(r.text("admin_user"), "admin"), "adminPasswordSecret": r.adminSecret, "postgresConfigurationSecret": r.databaseSecret,
		"secretKeySecret": cmp.Or(r.text("secret_key_secret"), r.name+"-secret-key"), "broadcastWebsocketSecret": r.name + "-broadcast-websocket"}
	if r.version != "" {
		status["version"] = r.version
	}
	return r.setStatus(status)
}
