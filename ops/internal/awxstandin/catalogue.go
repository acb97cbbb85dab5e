package awxstandin

// The first argument of each container names the part that it plays, so one
// program, as the entry point of every image, can play them all.
const (
	// PartOperator drives an Operator in the namespace WATCH_NAMESPACE.
	PartOperator = "operator"
	// PartWeb serves the ping on WebPort, and redirects until its version has been migrated to.
	PartWeb = "web"
	// PartDatabase listens on 5432, and has its claim at /var/lib/pgsql/data.
	PartDatabase = "database"
	// PartMigrate migrates the database to its image's version, and exits.
	PartMigrate = "migrate"
	// PartAwaitMigration exits once that has happened. It, PartWeb and PartMigrate get DATABASE_HOST and DATABASE_PORT.
	PartAwaitMigration = "await-migration"
	// PartOnce exits at once.
	PartOnce = "once"
	// PartIdle runs until it is ended.
	PartIdle = "idle"
)

// WebPort is where PartWeb listens.
const WebPort = 8052

// VersionVariable is in an application image's Env. It holds what `awx-manage --version` prints.
const VersionVariable = "STANDIN_AWX_VERSION"

// flavourVariable is in an operator image's Env, and picks the default images.
const flavourVariable = "STANDIN_OPERATOR"

// Image is one image, and so one digest, with all its tags.
type Image struct {
	// Repository is in full, as in docker.io/library/redis.
	Repository string
	Tags       []string
	// Env is that of the image's config, as NAME=VALUE.
	Env []string
}

// Images lists what the registries hold. The proxy at gcr.io is not among them: it is gone.
func Images() []Image {
	operator := func(flavour, version, app string) []string {
		return []string{flavourVariable + "=" + flavour, "OPERATOR_VERSION=" + version, "DEFAULT_AWX_VERSION=" + app}
	}
	return []Image{
		{"quay.io/ansible/awx-operator", []string{"2.19.0"}, operator("awx", "2.19.0", "24.6.0")},
		{"quay.io/ansible/awx-operator", []string{"2.19.1", "latest"}, operator("awx", "2.19.1", "24.6.1")},
		{"quay.io/ansible/awx", []string{"24.6.0"}, []string{VersionVariable + "=24.6.0"}},
		{"quay.io/ansible/awx", []string{"24.6.1", "latest"}, []string{VersionVariable + "=24.6.1"}},
		{"quay.io/ansible/awx-ee", []string{"24.6.0"}, nil},
		{"quay.io/ansible/awx-ee", []string{"24.6.1"}, nil},
		{"quay.io/ansible/awx-ee", []string{"latest"}, nil},
		{"docker.io/library/redis", []string{"7", "7.4"}, nil},
		{"ghcr.io/ctrliq/ascender-operator", []string{"2.19.6", "latest"}, operator("ascender", "2.19.6", "25.4.0")},
		{"ghcr.io/ctrliq/ascender", []string{"25.4.0"}, []string{VersionVariable + "=25.4.0"}},
		{"ghcr.io/ctrliq/ascender-ee", []string{"latest"}, nil},
		{"ghcr.io/valkey-io/valkey", []string{"9-alpine"}, nil},
		{"quay.io/brancz/kube-rbac-proxy", []string{"v0.15.0"}, nil},
		{"quay.io/brancz/kube-rbac-proxy", []string{"v0.21.0"}, nil},
		{"quay.io/centos/centos", []string{"stream9"}, nil},
		{"quay.io/sclorg/postgresql-15-c9s", []string{"latest"}, []string{"POSTGRESQL_VERSION=15"}},
		{"quay.io/sclorg/postgresql-15-c9s", []string{"20260708"}, []string{"POSTGRESQL_VERSION=15"}},
		{"quay.io/sclorg/postgresql-16-c9s", []string{"latest"}, []string{"POSTGRESQL_VERSION=16"}},
	}
}
