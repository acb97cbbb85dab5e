package sim

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// process is a host's k3s service.
type process struct {
	// state is "activating", "active", or "" when stopped.
	state    string
	enabled  bool
	restarts int
	starts   int
	started  time.Time
	journal  []string
	// generation tells the timers of an earlier start that they are void.
	generation int
	// leaving marks an uninstall, which may take a quorum with it.
	leaving bool
	// hasCNI marks that a Cilium agent has written its configuration here.
	hasCNI bool

	command command
	cluster *cluster
	node    string
}

// errRetry is a start that neither fails nor succeeds: k3s keeps trying.
var errRetry = errors.New("retrying")

// Starts counts how often the host's k3s was started.
func (h *Host) Starts() (starts int) {
	h.locked(func() { starts = h.k3s.starts })
	return starts
}

// StopK3s does what `systemctl stop` does.
func (h *Host) StopK3s() {
	h.locked(func() {
		h.k3s.leaving = true
		h.stop()
	})
}

func (h *Host) logLine(level, format string, args ...any) {
	line := fmt.Sprintf("time=%q level=%s msg=%q", h.now().UTC().Format(time.RFC3339), level, fmt.Sprintf(format, args...))
	h.k3s.journal = append(h.k3s.journal[max(0, len(h.k3s.journal)-39):], line)
}

func (h *Host) stop() {
	c := h.k3s.cluster
	hadQuorum := c != nil && c.quorumIn("active")
	h.k3s.state = ""
	h.k3s.generation++
	if hadQuorum && !c.quorumIn("active") && len(c.members) >= 3 && !h.k3s.leaving {
		h.fleet.violations = append(h.fleet.violations, "stopping "+h.name+" lost the quorum")
	}
	h.reportNode()
}

func (h *Host) start() {
	if h.k3s.state != "" {
		return
	}
	h.k3s.state, h.k3s.restarts, h.k3s.started, h.k3s.journal, h.k3s.leaving = "activating", 0, time.Now(), nil, false
	h.k3s.starts++
	h.k3s.command = h.command()
	h.logLine("info", "Starting k3s %s %s", h.k3s.command.role, h.version(h.k3s.command.binary))
	if h.joiningAsServer() {
		for _, other := range h.fleet.hosts {
			if other != h && other.joiningAsServer() && other.k3s.restarts == 0 && other.k3s.command.get("server") == h.k3s.command.get("server") {
				h.fleet.violations = append(h.fleet.violations, h.name+" and "+other.name+" joined at once")
			}
		}
	}
	delay := 1500 * time.Millisecond
	if h.k3s.command.role == "server" {
		delay *= 2
	}
	h.fleet.later(delay, h.whileCurrent(h.boot))
}

func (h *Host) joiningAsServer() bool {
	return h.k3s.state == "activating" && h.k3s.command.role == "server" && h.k3s.command.get("server") != "" && h.k3s.cluster == nil
}

func (h *Host) whileCurrent(event func()) func() {
	generation := h.k3s.generation
	return func() {
		if h.k3s.generation == generation {
			event()
		}
	}
}

func (h *Host) boot() {
	err := h.enterCluster()
	switch {
	case err == nil:
		h.k3s.state = "active"
		h.logLine("info", "k3s is up and running")
		h.register()
		return
	case errors.Is(err, errRetry):
		h.logLine("info", "%s", err)
	default:
		h.logLine("fatal", "%s", err)
		h.k3s.restarts++
	}
	h.fleet.afterReal(500*time.Millisecond, h.whileCurrent(h.boot))
}

func (h *Host) enterCluster() error {
	cmd, dir := h.k3s.command, h.k3s.command.dataDir()
	if h.version(cmd.binary) == "" {
		return errors.New("exec format error")
	}
	version := h.version(cmd.binary)
	if version == BadPatch || version == BadBeforeData {
		return errors.New("illegal instruction")
	}
	if err := h.openData(version); err != nil {
		return err
	}
	for _, arg := range cmd.all("kubelet-arg") {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "no-such") {
			return fmt.Errorf("kubelet exited: unknown flag: --%s", name)
		}
	}
	c, err := h.findCluster()
	if err != nil {
		return err
	}
	h.k3s.cluster, h.k3s.node = c, strings.ToLower(cmp.Or(cmd.get("node-name"), strings.TrimSpace(h.files["/proc/sys/kernel/hostname"])))
	if cmd.role == "server" {
		if !slices.Contains(c.members, h) {
			c.members = append(c.members, h)
		}
		if h.dataFile() == "" {
			if len(c.members) > 1 && cmd.get("server") == "" {
				h.fleet.violations = append(h.fleet.violations, h.name+" started with no data and no server to join")
			}
			h.write(dir+map[bool]string{true: etcdFile, false: sqliteFile}[c.etcd], version)
		}
		h.write(dir+"/server/tls/server-ca.crt", c.ca.pem)
		h.write(dir+"/server/token", c.token()+"\n")
		h.write("/etc/rancher/k3s/k3s.yaml", c.adminKubeconfig("127.0.0.1"))
	}
	if !c.hasQuorum() {
		return fmt.Errorf("waiting for the API server: %w", errRetry)
	}
	h.write(passwordFile, "password\n")
	h.write(dir+"/agent/server-ca.crt", c.ca.pem)
	if h.files[dir+"/agent/client-kubelet.crt"] == "" {
		certificate, _ := c.ca.issue("system:node:" + h.k3s.node)
		h.write(dir+"/agent/client-kubelet.crt", certificate)
	}
	return nil
}

// findCluster goes by the CA on disk, then by `server`, and else founds a cluster.
func (h *Host) findCluster() (*cluster, error) {
	cmd, dir := h.k3s.command, h.k3s.command.dataDir()
	token := cmd.get("token")
	for _, c := range h.fleet.clusters {
		if c.ca.pem == cmp.Or(h.files[dir+"/server/tls/server-ca.crt"], h.files[dir+"/agent/server-ca.crt"]) {
			if token != "" && !c.accepts(token) {
				return nil, errors.New("bootstrap data already found and encrypted with different token")
			}
			return c, nil
		}
	}
	if cmd.get("server") == "" {
		if cmd.role == "agent" || strings.HasPrefix(token, "K10") {
			return nil, errors.New("--server is required")
		}
		return h.fleet.found(cmp.Or(token, rand.Text()), cmd), nil
	}
	address, _ := url.Parse(cmd.get("server"))
	server := h.fleet.hosts[address.Hostname()]
	switch {
	case server == nil || !server.serving():
		return nil, fmt.Errorf("failed to get CA certs from %s: %w", address, errRetry)
	case !server.k3s.cluster.accepts(token):
		return nil, fmt.Errorf("not authorized: %w", errRetry)
	case cmd.role == "server" && !server.k3s.cluster.etcd:
		return nil, errors.New("etcd disabled")
	case cmd.role == "server" && cmd.critical() != server.k3s.command.critical():
		return nil, errors.New("critical configuration value mismatch between servers")
	}
	return server.k3s.cluster, nil
}

func (h *Host) serving() bool {
	return !h.down && h.k3s.state == "active" && h.k3s.command.role == "server" && h.k3s.cluster.hasQuorum()
}

// RotateToken does what `k3s token rotate` does on this server.
func (h *Host) RotateToken(password string) {
	h.locked(func() {
		h.k3s.cluster.password = password
		h.write(h.k3s.command.dataDir()+"/server/token", h.k3s.cluster.token()+"\n")
	})
}
