# A new version is tried here first: k3deck upgrade dev
k3s_version: v1.34.1+k3s1
retention: 2d
