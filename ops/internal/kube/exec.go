package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	maxExecOutput = 64 << 20
	// Each message of this protocol starts with the number of its stream.
	execProtocol                             = "v4.channel.k8s.io"
	stdoutStream, stderrStream, statusStream = 1, 2, 3
)

// Exec runs a command in a container and returns its output. client-go's own
// executors make their own connections, which would not go through SSH.
func (c *Client) Exec(ctx context.Context, namespace, pod, container string, command ...string) ([]byte, error) {
	address := c.api.CoreV1().RESTClient().Get().Namespace(namespace).Resource("pods").Name(pod).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: container, Command: command, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	output, err := c.exec(ctx, address.String())
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return output, err
}

func (c *Client) exec(ctx context.Context, address string) ([]byte, error) {
	conn, response, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: c.http, Subprotocols: []string{execProtocol}}) //nolint:bodyclose // Dial does
	if err != nil {
		return nil, cmp.Or(refusal(response), err)
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxExecOutput)
	var streams [statusStream + 1]bytes.Buffer
	for streams[statusStream].Len() == 0 {
		_, message, err := conn.Read(ctx)
		if err != nil {
			return nil, fmt.Errorf("the connection ended before the command did: %w", err)
		}
		if len(message) > 0 && message[0] <= statusStream {
			if streams[message[0]].Write(message[1:]); streams[message[0]].Len() > maxExecOutput {
				return nil, fmt.Errorf("it prints more than %d MiB", maxExecOutput>>20)
			}
		}
	}
	var status metav1.Status
	if err := json.Unmarshal(streams[statusStream].Bytes(), &status); err != nil || status.Status != metav1.StatusSuccess {
		said, _, _ := strings.Cut(strings.TrimSpace(streams[stderrStream].String()), "\n")
		return nil, errors.New(cmp.Or(said, status.Message, streams[statusStream].String()))
	}
	return streams[stdoutStream].Bytes(), nil
}

// refusal is the API server's reason for not starting a command, or nil.
func refusal(response *http.Response) error {
	if response == nil || response.Body == nil {
		return nil
	}
	body, _ := io.ReadAll(response.Body)
	var status metav1.Status
	if _ = json.Unmarshal(body, &status); status.Message != "" {
		return errors.New(status.Message)
	}
	return fmt.Errorf("the API answered %s %s", response.Status, bytes.TrimSpace(body))
}

// Logs calls line for each line of a container's log.
func (c *Client) Logs(ctx context.Context, namespace, pod string, options corev1.PodLogOptions, line func(string)) error {
	stream, err := c.api.CoreV1().Pods(namespace).GetLogs(pod, &options).Stream(quiet(ctx))
	if err != nil {
		return plain(err)
	}
	defer func() { _ = stream.Close() }()
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		line(lines.Text())
	}
	return lines.Err()
}
