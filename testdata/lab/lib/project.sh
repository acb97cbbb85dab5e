# shellcheck shell=bash
# What the operator has: SSH settings and an example project.

write_ssh_files() {
  local host
  {
    echo "$FRONT.2,$NET.2 $(<"$RUN/keys/bastion.pub")"
    for host in $(nodes); do echo "$(host_ip "$host") $(<"$RUN/keys/$host.pub")"; done
  } >"$RUN/known_hosts"
  {
    printf 'Host bastion\n  HostName %s\n' "$FRONT.2"
    for host in $(nodes); do
      printf 'Host %s\n  HostName %s\n  ProxyJump bastion\n' "$host" "$(host_ip "$host")"
    done
    cat <<END
Host *
  User ubuntu
  IdentityFile $RUN/id_ed25519
  IdentitiesOnly yes
  UserKnownHostsFile $RUN/known_hosts
  StrictHostKeyChecking yes
  BatchMode yes
END
  } >"$RUN/ssh_config"
}

write_project() {
  local node
  rm -rf "$RUN/project"
  mkdir -p "$RUN/project/inventory/dev" "$RUN/project/group_vars"
  {
    printf 'masters:\n  hosts:\n'
    for node in $(nodes); do
      [ "$node" != node2 ] || printf 'workers:\n  hosts:\n'
      echo "    $node: {ansible_host: $(host_ip "$node")}"
    done
  } >"$RUN/project/inventory/dev/hosts.yaml"
  cat >"$RUN/project/group_vars/all.yaml" <<END
ansible_user: ubuntu
ansible_ssh_private_key_file: $RUN/id_ed25519
ansible_ssh_common_args: -o ProxyJump=ubuntu@$FRONT.2 -o UserKnownHostsFile=$RUN/known_hosts

k3s_version: v$OLD+k3s1
# The mirror is $NET.2 to the nodes and $FRONT.2 to the operator.
k3s_release_url: http://$NET.2:8080/download
k3s_installer_url: http://$NET.2:8080/install.sh
k3s_channel_url: http://$FRONT.2:8080/channels
k3s_registries:
  mirrors:
    docker.io:
      endpoint: ["http://$NET.2:5000"]
    quay.io:
      endpoint: ["http://$NET.2:5000"]
    ghcr.io:
      endpoint: ["http://$NET.2:5000"]
    gcr.io:
      endpoint: ["http://$NET.2:5000"]
END
}

print_hints() {
  cat <<END
Try it:
  go -C $REPO build -o $RUN/k3deck .
  cd $RUN/project
  $HERE/lab operator ../k3deck
  $HERE/lab ssh node1
  $HERE/lab down
END
}
