package sandbox

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// provisionerAnnotation is how the controller manager asks for a volume. A claim
// whose StorageClass does not exist never gets it, and stays Pending.
const provisionerAnnotation = "volume.kubernetes.io/storage-provisioner"

// cached lets the API server answer a list without asking etcd.
func cached() metav1.ListOptions { return metav1.ListOptions{ResourceVersion: "0"} }

func (c *Cluster) createStorageClass(ctx context.Context) error {
	_, err := c.client.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{
			Name:        "standard",
			Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"},
		},
		Provisioner: "sandbox/volumes",
	}, metav1.CreateOptions{})
	return ignoreExists(err)
}

// provisionVolumes gives every waiting claim a volume. Without a Machine,
// there is nothing behind it.
func (c *Cluster) provisionVolumes(ctx context.Context) error {
	claims, err := c.client.CoreV1().PersistentVolumeClaims("").List(ctx, cached())
	if err != nil {
		return err
	}
	var errs []error
	for _, claim := range claims.Items {
		if claim.Spec.VolumeName == "" && claim.Annotations[provisionerAnnotation] != "" && claim.Spec.StorageClassName != nil {
			volume := volumeFor(claim)
			if c.options.Machine != nil {
				if err := c.giveDirectory(volume); err != nil {
					return err
				}
			}
			_, err := c.client.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{})
			errs = append(errs, ignoreExists(err))
		}
	}
	return errors.Join(errs...)
}

func volumeFor(claim corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes:      claim.Spec.AccessModes,
			Capacity:         claim.Spec.Resources.Requests,
			ClaimRef:         &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			StorageClassName: *claim.Spec.StorageClassName,
			VolumeMode:       claim.Spec.VolumeMode,
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				HostPath: &corev1.HostPathVolumeSource{Path: "/sandbox/" + name},
			},
		},
	}
}

func ignoreExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
