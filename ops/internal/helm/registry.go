package helm

import (
	"context"
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/registry"
)

func (s Source) reference() string { return strings.TrimPrefix(s.Repository, "oci://") + "/" + s.Chart }

// inRegistry logs in with the source's own credentials, or else with Helm's or Docker's.
func (c *Charts) inRegistry(ctx context.Context, source Source, reference string, use func(*registry.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	httpClient, err := c.client(ctx, source)
	if err != nil {
		return err
	}
	options := []registry.ClientOption{registry.ClientOptHTTPClient(httpClient), registry.ClientOptEnableCache(true), registry.ClientOptBasicAuth(source.username, source.password)}
	if source.plainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	if err == nil {
		err = use(client)
	}
	if err == nil {
		return nil
	}
	switch text := err.Error(); {
	case strings.Contains(text, "credential"), strings.Contains(text, "status code 401"), strings.Contains(text, "status code 403"):
		return fmt.Errorf("the registry denies access to oci://%s (%w); check its name, and repository_username and repository_password", reference, err)
	case strings.HasSuffix(text, "not found"), strings.Contains(text, "status code 404"):
		return fmt.Errorf("the registry has no chart oci://%s; check its name and version", reference)
	}
	return fmt.Errorf("cannot fetch oci://%s: %w", reference, explainConnection(err))
}

func (c *Charts) tags(ctx context.Context, source Source) (offers []offer, err error) {
	err = c.inRegistry(ctx, source, source.reference(), func(client *registry.Client) error {
		tags, err := client.Tags(source.reference())
		for _, tag := range tags {
			offers = append(offers, offer{Version: tag})
		}
		return err
	})
	return offers, err
}

func (c *Charts) pull(ctx context.Context, source Source, version string) (*Chart, error) {
	return c.pullReference(ctx, source, source.reference()+":"+version)
}

func (c *Charts) pullReference(ctx context.Context, source Source, reference string) (loaded *Chart, err error) {
	err = c.inRegistry(ctx, source, reference, func(client *registry.Client) error {
		pulled, err := client.Pull(reference)
		if err == nil {
			loaded, err = chartFromArchive(pulled.Chart.Data)
		}
		return err
	})
	return loaded, err
}
