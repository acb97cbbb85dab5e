package awxstandin

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// database has the operator's own major version in it, whatever the image.
const database = "postgres-15"

const specAnnotation = "standin.k3deck.io/spec"

func (r *run) databaseName() string { return r.name + "-" + database }

func (r *run) configureDatabase() (err error) {
	r.databaseSecret, err = r.secret("postgres_configuration_secret", "-postgres-configuration",
		fields{"host": r.databaseName(), "port": "5432", "database": "awx", "username": "awx", "password": rand.Text(), "type": "managed"})
	if err != nil {
		return err
	}
	secret, err := r.API.Get(secrets.GroupVersionResource, r.databaseSecret)
	r.managed = err == nil && textAt(secret.Object, "data", "type") == base64.StdEncoding.EncodeToString([]byte("managed"))
	return err
}

func (r *run) databaseSelector() fields {
	return fields{labelPrefix + "name": database, labelPrefix + "instance": database + "-" + r.name, labelPrefix + "managed-by": "awx-operator", labelPrefix + "component": "database"}
}

func (r *run) statefulSet() fields {
	labels := r.labels("name", database, "instance", database+"-"+r.name, "component", "database")
	postgres := r.container("postgres", r.postgresImage(), PartDatabase, "postgres")
	postgres["ports"] = []fields{{"name": database, "containerPort": 5432}}
	postgres["volumeMounts"] = []fields{{"name": database, "mountPath": "/var/lib/pgsql/data"}}
	var first []fields
	if r.spec["postgres_data_volume_init"] == true {
		first = append(first, r.container("init", r.postgresImage(), PartOnce, "postgres"))
	}
	pod := r.podSpec(first, postgres)
	delete(pod, "serviceAccountName")
	claim := claimSpec("ReadWriteOnce", cmp.Or(r.text("postgres_storage_requirements", "requests", "storage"), "8Gi"), r.text("postgres_storage_class"))
	spec := fields{"serviceName": r.name, "replicas": 1, "selector": fields{"matchLabels": r.databaseSelector()},
		"template":             fields{"metadata": fields{"labels": labels}, "spec": pod},
		"volumeClaimTemplates": []fields{{"metadata": fields{"name": database}, "spec": claim}}}
	return fields{"metadata": fields{"labels": labels, "annotations": fields{specAnnotation: checksum(spec)}}, "spec": spec}
}

func checksum(value any) string { return fmt.Sprintf("%x", sha256.Sum256(encode(value)))[:40] }

// scaleDown stops web and task if the StatefulSet is about to change.
func (r *run) scaleDown() error {
	live, err := r.get(statefulSets, r.databaseName())
	if err != nil || !r.managed {
		return err
	}
	if live != nil && live.GetAnnotations()[specAnnotation] == checksum(r.statefulSet()["spec"]) &&
		imageOf(live.Object, "postgres", "spec", "template", "spec") == r.postgresImage() {
		return nil
	}
	for _, part := range []string{"-web", "-task"} {
		if err := r.API.Patch(deployments.GroupVersionResource, r.name+part, []byte(`{"spec":{"replicas":0}}`)); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// applyDatabase makes the StatefulSet anew if it cannot be changed. Its claim stays as it is.
func (r *run) applyDatabase() error {
	if !r.managed {
		return nil
	}
	err := r.apply(statefulSets, r.databaseName(), r.statefulSet())
	if apierrors.IsInvalid(err) {
		if err = r.remove(statefulSets, r.databaseName()); err == nil {
			err = r.apply(statefulSets, r.databaseName(), r.statefulSet())
		}
	}
	return errors.Join(err, r.apply(services, r.databaseName(), fields{"spec": fields{"clusterIP": "None", "selector": r.databaseSelector(), "ports": []fields{{"port": 5432}}}}))
}

func (r *run) awaitDatabase() error {
	if !r.managed {
		return nil
	}
	set, err := r.API.Get(statefulSets.GroupVersionResource, r.databaseName())
	if err != nil {
		return err
	}
	is := func(field string, want int64) bool { return valueAt(set.Object, "status", field) == want }
	return r.wait(is("observedGeneration", set.GetGeneration()) && is("updatedReplicas", 1) && is("readyReplicas", 1), r.Patience)
}
