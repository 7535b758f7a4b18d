# What Salt's makers removed on purpose. The keys are described in docs/reference/agents.md.
- from: <3006.28
  to: ">=3006.28, <3007"
  gone: {modules: tls, states: tls}
  loader_says: no longer exposes the legacy X509Extension|^tls module could not be loaded$
  instead: {tls: the module x509}
  reason: 3006.28 bundles a pyOpenSSL without the interfaces that tls needs, and points to x509 instead.
- from: <3006.28
  to: ">=3006.28, <3007"
  gone: {modules: ethtool, states: ethtool}
  loader_says: ethtool python libraries not found|^ethtool module could not be loaded$
  reason: >-
    Its library was never bundled. It loaded because `import ethtool` found the module itself, and
    3006.28 took Salt's own folders off the import path.
- from: <3008.7
  to: ">=3008.7"
  gone: {modules: ethtool, states: ethtool}
  loader_says: ethtool python libraries not found|^ethtool module could not be loaded$
  reason: Its library was never bundled, and 3008.7 changed the import path as 3006.28 did.
- from: <3008.0rc1
  to: ">=3008.0rc1"
  reason: 3008 moved these out of Salt, to be kept as community extensions.
  instead:
    "apache*": the extension saltext-apache
    "azurearm*": the extension saltext-azurerm
    "boto*": the extension saltext-boto3
    consul: the extension saltext-consul
    "{docker,docker_*,dockercompose,swarm}": the extension saltext-dockermod
    "elasticsearch*": the extension saltext-elasticsearch
    "{dvs,esx*,vcenter}": the extension saltext-vmware
    freezer: the extension saltext-freezer
    github: the extension saltext-github
    "grafana*": the extension saltext-grafana
    haproxy: the extension saltext-haproxy
    helm: the extension saltext-helm
    "influxdb*": the extension saltext-influxdb
    "{k8s,kubernetes}": the extension saltext-kubernetes
    "ldap*": the extension saltext-ldap
    "mongo*": the extension saltext-mongodb
    "mysql*": the extension saltext-mysql
    "namecheap_*": the extension saltext-namecheap
    pushover: the extension saltext-pushover
    "redis*": the extension saltext-redis
    vault: the extension saltext-vault
    "zabbix*": the extension saltext-zabbix
    "{zfs,zfs_*,zpool}": the extension saltext-zfs
  # The names that a file of 3006.29 provides and none of 3008.1 does, and states that need such a module.
  gone:
    modules: [acme, apcups, aptly, augeas, aws_sqs, azurearm_compute, azurearm_dns, azurearm_network,
      azurearm_resource, bamboohr, bigip, bluetooth, boto3_elasticache, boto3_elasticsearch, boto3_route53,
      boto3_sns, boto_apigateway, boto_asg, boto_cfn, boto_cloudfront, boto_cloudtrail, boto_cloudwatch,
      boto_cloudwatch_event, boto_cognitoidentity, boto_datapipeline, boto_dynamodb, boto_ec2, boto_efs,
      boto_elasticache, boto_elasticsearch_domain, boto_elb, boto_elbv2, boto_iam, boto_iot, boto_kinesis, boto_kms,
      boto_lambda, boto_rds, boto_route53, boto_s3, boto_s3_bucket, boto_secgroup, boto_sns, boto_sqs, boto_ssm,
      boto_vpc, bower, btrfs, buildout, cabal, capirca, ceph, chassis, cimc, ciscoconfparse, cisconso, composer,
      consul, container_resource, cpan, csf, cyg, daemontools, datadog, ddns, django, dnsmasq, docker,
      dockercompose, drac, dracr, drbd, eix, elasticsearch, eselect, esxcluster, esxdatacenter, esxi, esxvm,
      freebsd_update, freezer, gcp, gem, genesis, gentoolkit, github, glanceng, glassfish, glusterfs, gnome,
      google_chat, grafana4, grub, guestfs, hadoop, haproxy, heat, helm, hg, hue, icinga2, ifttt, ilo, imgadm,
      influxdb, influxdb08, infoblox, inspector, introspect, ipmi, jail, jboss7, jboss7_cli, jenkins, jira, k8s,
      kapacitor, kerberos, keystone, keystoneng, keystore, kubeadm, kubernetes, layman, ldap, ldap3,
      libcloud_compute, libcloud_dns, libcloud_loadbalancer, libcloud_storage, logadm, lvs, lxc, lxd, makeconf,
      mandrill, marathon, mattermost, mdata, memcached, modjk, mongodb, monit, moosefs, mssql, msteams, munin,
      nagios, nagios_rpc, namecheap_domains, namecheap_domains_dns, namecheap_domains_ns, namecheap_ssl,
      namecheap_users, netbox, netmiko, netscaler, neutron, neutronng, nexus, nginx, nictagadm, nix, nova, nspawn,
      omapi, openscap, openstack_config, openstack_mng, openvswitch, opsgenie, pagerduty, pagerduty_util, panos,
      parallels, pcs, pdbedit, pecl, peeringdb, pf, portage_config, ports, postfix, poudriere, powerpath, purefa,
      purefb, pushbullet, pushover, qemu_img, qemu_nbd, rallydev, random_org, rbenv, rebootmgr, redis, restconf,
      riak, runit, rvm, s3, s6, sensehat, sensors, serverdensity_device, servicenow, smtp, solr, solrcloud, splunk,
      splunk_search, statuspage, svn, swarm, swift, sysbench, sysrc, system_profiler, telegram, telemetry,
      testinfra, tomcat, trafficserver, transactional_update, travisci, tuned, twilio, uptime, uwsgi, varnish,
      vault, vbox_guest, vboxmanage, vcenter, victorops, virt, vmadm, vmctl, wordpress, xmpp, zabbix, zenoss, zfs,
      znc, zookeeper, zpool]
    functions: [apache.a2disconf, apache.a2dismod, apache.a2dissite, apache.a2enconf, apache.a2enmod, apache.a2ensite,
      apache.check_conf_enabled, apache.check_mod_enabled, apache.check_site_enabled, nxos.add_config, nxos.cmd, nxos.show,
      nxos.system_info, postgres.cluster_create, postgres.cluster_exists, postgres.cluster_list, postgres.cluster_remove]
    states: [acme, alternatives, apache_conf, apache_module, apache_site,
      apt, artifactory, augeas, aws_sqs, azurearm_compute, azurearm_dns,
      azurearm_network, azurearm_resource, bigip, boto3_elasticache, boto3_elasticsearch, boto3_route53, boto3_sns,
      boto_apigateway, boto_asg, boto_cfn, boto_cloudfront, boto_cloudtrail, boto_cloudwatch_alarm,
      boto_cloudwatch_event, boto_cognitoidentity, boto_datapipeline, boto_dynamodb, boto_ec2, boto_elasticache,
      boto_elasticsearch_domain, boto_elb, boto_elbv2, boto_iam, boto_iam_role, boto_iot, boto_kinesis, boto_kms,
      boto_lambda, boto_lc, boto_rds, boto_route53, boto_s3, boto_s3_bucket, boto_secgroup, boto_sns, boto_sqs,
      boto_vpc, bower, btrfs, buildout, cabal, ceph, chef, chronos_job, cimc, cisconso, composer, consul, cryptdev,
      csf, cyg, ddns, dellchassis, docker_container, docker_image, docker_network, docker_volume, drac, dvs,
      elasticsearch, elasticsearch_index, elasticsearch_index_template, eselect, esxcluster, esxdatacenter, esxi,
      esxvm, ethtool, gem, github, glance_image, glassfish, glusterfs, gnomedesktop, grafana, grafana4_dashboard,
      grafana4_datasource, grafana4_org, grafana4_user, grafana_dashboard, grafana_datasource, heat, helm, hg,
      icinga2, ifttt, incron, influxdb08_database, influxdb08_user, influxdb_continuous_query, influxdb_database,
      influxdb_retention_policy, influxdb_user, infoblox_a, infoblox_cname, infoblox_host_record, infoblox_range,
      ipmi, jboss7, jenkins, junos, kapacitor, kernelpkg, keystone, keystone_domain, keystone_endpoint,
      keystone_group, keystone_project, keystone_role, keystone_role_grant, keystone_service, keystone_user,
      keystore, kubernetes, layman, ldap, libcloud_dns, libcloud_loadbalancer, libcloud_storage, logadm, lvs_server,
      lvs_service, lxc, lxd, lxd_container, lxd_image, lxd_profile, makeconf,
      marathon_app, memcached, modjk, modjk_worker,
      mongodb_database, mongodb_user, monit, mssql_database, mssql_login, mssql_role, mssql_user, msteams,
      mysql_database, mysql_grants, mysql_query, mysql_user, napalm_yang, neutron_network, neutron_secgroup,
      neutron_secgroup_rule, neutron_subnet, nexus, nfs_export, npm, nxos, nxos_upgrade, openstack_config,
      openvswitch_bridge, openvswitch_db, openvswitch_port, opsgenie, pagerduty, pagerduty_escalation_policy,
      pagerduty_schedule, pagerduty_service, pagerduty_user, panos, pbm, pcs, pdbedit, pecl, portage_config, ports,
      postgres_cluster, powerpath, probes, pushover, pyrax_queues, rbac, rbenv, rdp, redis, restconf, rsync, rvm,
      serverdensity_device, slack, smartos, smtp, snapper, solrcloud, splunk, splunk_search, sqlite3, statuspage,
      supervisord, svn, sysrc, telemetry_alert, testinfra, tomcat, trafficserver, tuned, uptime, vagrant, vault,
      vbox_guest, victorops, virt, webutil, wordpress, xml, xmpp, zabbix_action, zabbix_host, zabbix_hostgroup,
      zabbix_mediatype, zabbix_template, zabbix_user, zabbix_usergroup, zabbix_usermacro, zabbix_valuemap, zenoss,
      zfs, zk_concurrency, zone, zookeeper, zpool]
    grains: [zfs_feature_flags, zfs_support]
