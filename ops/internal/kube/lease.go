package kube

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	leaseName = "k3deck"
	// leaseFormat is the first word of the holder: FORMAT RUN HOLDER.
	leaseFormat = "1"
)

// Lease is the lock of a cluster that has no hosts to keep one. It is a run.Keeper.
type Lease struct {
	Client    *Client
	Namespace string
}

// now reads the API server's clock, so that operators' clocks need not agree.
func (c *Client) now(ctx context.Context) (time.Time, error) {
	return Call(ctx, func(ctx context.Context) (time.Time, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.api.Discovery().RESTClient().Get().AbsPath("/version").URL().String(), nil)
		if err != nil {
			return time.Time{}, err
		}
		response, err := c.http.Do(request)
		if err != nil {
			return time.Time{}, err
		}
		_ = response.Body.Close()
		if now, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			return now, nil
		}
		return time.Now(), nil // a proxy may drop the header
	})
}

func leaseHolder(lease *coordinationv1.Lease) (runID, holder string) {
	if lease.Spec.HolderIdentity == nil {
		return "", ""
	}
	if words := strings.SplitN(*lease.Spec.HolderIdentity, " ", 3); len(words) == 3 {
		return words[1], words[2]
	}
	return "", *lease.Spec.HolderIdentity
}

// Take implements run.Keeper.
func (l Lease) Take(ctx context.Context, runID, holder string, lifetime time.Duration) (other string, age time.Duration, err error) {
	for range 2 { // the loser of a race looks again, to name the winner
		if other, age, err = l.take(ctx, runID, holder, lifetime); !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			break
		}
	}
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w; set kubeconfig.lock_namespace to a namespace in which this user may write Leases", err)
	}
	return other, age, err
}

func (l Lease) take(ctx context.Context, runID, holder string, lifetime time.Duration) (string, time.Duration, error) {
	leases := l.Client.api.CoordinationV1().Leases(l.Namespace)
	now, err := l.Client.now(ctx)
	if err != nil {
		return "", 0, err
	}
	lease, err := Get(ctx, leases.Get, leaseName)
	if err != nil {
		return "", 0, err
	}
	exists := lease != nil
	if !exists {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName}}
	}
	spec := &lease.Spec
	if heldFor, other := leaseHolder(lease); heldFor != runID {
		if other != "" && spec.RenewTime != nil && spec.LeaseDurationSeconds != nil && spec.AcquireTime != nil &&
			now.Before(spec.RenewTime.Add(time.Duration(*spec.LeaseDurationSeconds)*time.Second)) {
			return other, now.Sub(spec.AcquireTime.Time).Round(time.Second), nil
		}
		spec.AcquireTime = new(metav1.NewMicroTime(now))
	}
	spec.HolderIdentity, spec.RenewTime = new(leaseFormat+" "+runID+" "+holder), new(metav1.NewMicroTime(now))
	spec.LeaseDurationSeconds = new(int32(lifetime.Seconds()) + 1) // the clock is read in whole seconds
	_, err = Call(ctx, func(ctx context.Context) (*coordinationv1.Lease, error) {
		if exists {
			return leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
		return leases.Create(ctx, lease, metav1.CreateOptions{})
	})
	return "", 0, err
}

// Free implements run.Keeper.
func (l Lease) Free(ctx context.Context, runID string) error {
	leases := l.Client.api.CoordinationV1().Leases(l.Namespace)
	lease, err := Get(ctx, leases.Get, leaseName)
	if lease == nil {
		return err
	}
	if heldFor, _ := leaseHolder(lease); heldFor != runID {
		return nil
	}
	return leases.Delete(quiet(ctx), leaseName, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &lease.ResourceVersion}})
}
