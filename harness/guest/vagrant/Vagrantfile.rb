Vagrant.configure("2") do |config|
  config.vm.box_check_update = false
  config.vm.synced_folder ".", "/vagrant", disabled: true

  machines.each do |machine|
    config.vm.define machine[:name] do |node|
      node.vm.box = machine[:box]
      node.vm.hostname = machine[:name]
      node.vm.network "private_network", ip: machine[:address], netmask: "255.255.255.0",
        virtualbox__intnet: network,
        libvirt__network_name: network, libvirt__forward_mode: "veryisolated", libvirt__dhcp_enabled: false
      machine[:ports].each do |host, guest|
        node.vm.network "forwarded_port", host_ip: "127.0.0.1", host: host, guest: guest
      end

      %w[virtualbox libvirt parallels hyperv vmware_desktop].each do |name|
        node.vm.provider(name) { |provider| provider.memory = machine[:memory] } if machine[:memory]
      end
      if sealed
        node.vm.provider "libvirt" do |libvirt|
          libvirt.management_network_name = "#{network}-management"
          libvirt.management_network_address = machine[:address].sub(/\A10\.214\.(\d+)\..*/, '10.215.\1.0/24')
          libvirt.management_network_mode = "none"
        end
      end

      (machines - [machine]).each do |other|
        line = "#{other[:address]} #{other[:name]}"
        node.vm.provision "shell", inline: "grep -qx '#{line}' /etc/hosts || echo '#{line}' >>/etc/hosts"
      end
    end
  end
end
