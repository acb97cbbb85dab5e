package fetch

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

const (
	// transferTimeout allows an image archive over a slow link.
	transferTimeout = time.Hour
	stallTimeout    = 30 * time.Second
	cachedFiles     = 8
)

//go:embed place.sh
var placeScript string

// Asset is a file for a node. It comes from URL, or else from the operator's File.
type Asset struct {
	URL, File  string
	SHA256     string
	Path, Mode string
}

func (a Asset) source() string { return a.URL + a.File }

func (a Asset) mismatch(got string) error {
	return fmt.Errorf("wrong checksum: %s has sha256 %s, but its release lists %s; nothing was installed from it, so mend the source and apply again", a.source(), got, a.SHA256)
}

func (a Asset) call(args ...string) remote.Call {
	return remote.Call{
		Script: remote.Script{Name: "fetch-place", Body: placeScript}, Timeout: transferTimeout,
		Args: append([]string{a.Path, a.Mode, a.SHA256}, args...),
	}
}

// Place puts an asset on a node, whole and verified or not at all. The node
// downloads it if it can; otherwise it is downloaded here once, and pushed.
func (f *Fetcher) Place(ctx context.Context, node Relay, asset Asset, log func(string)) error {
	if asset.URL != "" {
		log("downloading " + asset.URL)
	}
	if placed, err := place(ctx, node.Host, asset, asset.call("download", curlQuoted(asset.URL), node.Proxies), log); placed || err != nil {
		return err
	}
	path := asset.File
	if path == "" {
		log("the node cannot download it; fetching it on this machine")
		var err error
		if path, err = f.cached(ctx, asset); err != nil {
			return err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	log(fmt.Sprintf("uploading %s (%.1f MB)", filepath.Base(asset.Path), float64(info.Size())/1e6))
	upload := asset.call("upload")
	upload.Stdin = &progressReader{reader: file, size: info.Size(), log: log, shown: time.Now()}
	_, err = place(ctx, node.Host, asset, upload, log)
	return err
}

func place(ctx context.Context, host remote.Host, asset Asset, call remote.Call, log func(string)) (bool, error) {
	call.Log = log
	facts, err := remote.Do(ctx, host, call)
	if facts.Has("checksum") {
		return false, asset.mismatch(facts.Get("checksum"))
	}
	if facts.Has("placed") {
		log("sha256 " + asset.SHA256 + " verified")
	}
	return facts.Has("placed"), err
}

// cached returns the path of the verified file in the cache.
func (f *Fetcher) cached(ctx context.Context, asset Asset) (string, error) {
	f.downloading.Lock()
	defer f.downloading.Unlock()
	path := filepath.Join(f.CacheDir, asset.SHA256)
	if sum, err := fileChecksum(path); err == nil && sum == asset.SHA256 {
		return path, os.Chtimes(path, time.Now(), time.Now())
	}
	if err := f.download(ctx, asset, path); err != nil {
		return "", err
	}
	f.pruneCache()
	return path, nil
}

func (f *Fetcher) download(ctx context.Context, asset Asset, path string) error {
	unreachable := func(err error) error {
		return fmt.Errorf("neither the node nor this machine can download %s: %w; set a mirror in k3s_release_url, or use k3s_airgap_dir", asset.URL, err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	response, err := f.open(ctx, asset.URL, true)
	if err != nil {
		return unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	if err := os.MkdirAll(f.CacheDir, 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(f.CacheDir))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	stalled := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("no data for %s", stallTimeout)) })
	defer stalled.Stop()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(file, hash, watchdog{stalled}), response.Body); err != nil {
		return unreachable(err)
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != asset.SHA256 {
		return asset.mismatch(got)
	}
	return file.CloseAtomicallyReplace()
}

// watchdog puts its timer off whenever data arrives.
type watchdog struct{ timer *time.Timer }

func (w watchdog) Write(data []byte) (int, error) {
	w.timer.Reset(stallTimeout)
	return len(data), nil
}

// pruneCache keeps the files that were used last.
func (f *Fetcher) pruneCache() {
	entries, _ := os.ReadDir(f.CacheDir)
	var files []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files[min(cachedFiles, len(files)):] {
		_ = os.Remove(filepath.Join(f.CacheDir, file.Name()))
	}
}

func fileChecksum(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// progressReader logs every few seconds how far an upload has come.
type progressReader struct {
	reader     io.Reader
	size, sent int64
	log        func(string)
	shown      time.Time
}

func (p *progressReader) Read(buffer []byte) (int, error) {
	n, err := p.reader.Read(buffer)
	if p.sent += int64(n); n > 0 && time.Since(p.shown) > 5*time.Second {
		p.shown = time.Now()
		p.log(fmt.Sprintf("uploaded %d%%", 100*p.sent/max(p.size, 1)))
	}
	return n, err
}
