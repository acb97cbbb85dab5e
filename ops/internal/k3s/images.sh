# k3s-tidy-images ARCHIVE
# k3s imports every archive in the folder at each start, so other releases' must go.
for archive in "${1%/*}"/k3s-airgap-images-*; do
  [ "$archive" = "$1" ] || rm -f "$archive"
done
