# loaded.rb facts|types: prints the facts that the agent would send, or the types that it can load.
require 'puppet'

Puppet.initialize_settings
Puppet.settings.preferred_run_mode = 'agent'
$LOAD_PATH << Puppet[:libdir]
if ARGV[0] == 'facts'
  # One release of Facter sends an empty collection where the next sends nothing, as for a node without partitions.
  puts Puppet::Node::Facts.indirection.find(Puppet[:certname]).values.reject { |_, value| [{}, []].include?(value) }.keys
else
  $LOAD_PATH.flat_map { |folder| Dir.glob('puppet/type/*.rb', base: folder) }.uniq.each do |file|
    name = File.basename(file, '.rb')
    puts name if Puppet::Type.type(name)
  rescue Puppet::Error => e
    warn e.message
  end
end
