# shellcheck shell=bash
# The Git server on the bastion: the machine's own git, behind a second sshd and behind TLS.

GIT_UID=1500

# add_git_server ROOT UPPER: takes the host's root filesystem, and the top layer of its /usr.
add_git_server() {
  local home=$1/srv/git settings=$1/etc/git-server unit
  (cd /usr && cp -a --parents bin/git bin/git-{shell,upload-pack,receive-pack} lib/git-core share/git-core "$2")
  echo "git:*:$GIT_UID:$GIT_UID::/srv/git:/usr/bin/git-shell" >>"$1/etc/passwd"
  echo "git:x:$GIT_UID:" >>"$1/etc/group"

  mkdir -p "$settings" "$home/.ssh" "$home/git-shell-commands"
  cp "$HERE/git/sshd_config" "$settings"
  cp "$HERE/git/gitconfig" "$1/etc"
  install "$HERE/git/gate" "$home/git-shell-commands"
  make_git_keys "$settings"
  echo "restrict,command=\"gate operator\" $(<"$RUN/git_key.pub")" >"$home/.ssh/authorized_keys"
  for unit in git-ssh.service git-https.service; do
    cp "$HERE/git/$unit" "$1/etc/systemd/system"
    ln -s "../$unit" "$1/etc/systemd/system/multi-user.target.wants/"
  done
  chown -hR "$SHIFT:$SHIFT" "$2" "$settings"
  chown -R "$((SHIFT + GIT_UID)):$((SHIFT + GIT_UID))" "$home" "$settings/tls.key"
}

# make_git_keys DIR: the server's go to DIR, and the operator's to $RUN.
make_git_keys() {
  local certificate=(openssl req -x509 -days 365 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256)
  ssh-keygen -q -t ed25519 -N '' -C '' -f "$1/host_ed25519"
  ssh-keygen -q -t ecdsa -N '' -C '' -f "$1/host_ecdsa"
  ssh-keygen -q -t rsa -b 2048 -N '' -C '' -f "$1/host_rsa"
  cp "$1/host_ed25519.pub" "$RUN/keys/git.pub"
  ssh-keygen -q -t ed25519 -N '' -C operator -f "$RUN/git_key"
  "${certificate[@]}" -subj /CN=lab-ca -keyout "$RUN/keys/git_ca" -out "$RUN/git_ca.crt" 2>/dev/null
  "${certificate[@]}" -subj /CN=git -keyout "$1/tls.key" -out "$1/tls.crt" -CA "$RUN/git_ca.crt" -CAkey "$RUN/keys/git_ca" \
    -addext "subjectAltName=IP:$NET.2,IP:$FRONT.2" -addext basicConstraints=CA:FALSE 2>/dev/null
}

# The stand-in's pod network does not masquerade, so the bastion answers pods through node1.
route_to_pods() {
  nsenter -t "$(<"$RUN/hosts/bastion/holder.pid")" -n ip route add 10.42.0.0/16 via "$(host_ip node1)"
}
