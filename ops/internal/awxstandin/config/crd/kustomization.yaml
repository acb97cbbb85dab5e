resources:
  - bases/awx.ansible.com_awxs.yaml
  - bases/awx.ansible.com_awxbackups.yaml
  - bases/awx.ansible.com_awxrestores.yaml
  - bases/awx.ansible.com_awxmeshingresses.yaml
