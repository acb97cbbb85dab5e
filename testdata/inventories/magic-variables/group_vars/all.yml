short: "{{ inventory_hostname_short }}"
names: "{{ group_names }}"
members: "{{ groups.k3s_cluster + groups.empty + groups.ungrouped }}"
address: "{{ ansible_host }}"
own_address: "{{ ansible_host | default('unset') }}"
far_address: "{{ hostvars[inventory_hostname].own_address }}"
far_short: "{{ hostvars[groups.server[0]].short }}"
alias: "{{ ansible_user | default('unset') }}"
braces: !unsafe "{{ short }}"
through_unsafe: "{{ braces }}"
beside_unsafe: "a {{ braces }}"
made_braces: "{{ '{{' }} short {{ '}}' }}"
through_made: "{{ made_braces }}"
looks_like_list: "[{{ 1 }}, 2]"
looks_like_number: "{{ '1' }}"
key: {"{{ short }}": 1}
itself: {a: 1, b: "{{ itself.a }}"}
partly: {good: 1, bad: "{{ gone }}"}
good_part: "{{ partly.good }}"
partly_list: [1, "{{ gone }}"]
nested_undefined: "{{ partly.bad | default('fallback') }}"
through_vault: "{{ vaulted }}"
vaulted: !vault |
          $ANSIBLE_VAULT;1.1;AES256
          34616432306633326639626630633730326666623337333337623834363563333466373830316263
          3831373965353133663936323566356535636161316137330a376261353339393931386332663830
          33343664616430623462303162303239303531616535653934386433323663366537633866373033
          3438313934613833370a626537336466343963366666373963626635646366386661366235663465
          3763

