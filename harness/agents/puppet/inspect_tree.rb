# Runs on the node: reports what its Puppet makes of an environment, and applies nothing.
# It compiles here, since the server's Puppet does not change with the agent's.
require 'digest'
require 'json'
require 'open3'
require 'tmpdir'
require_relative 'reports'
require_relative 'scan'

# These differ from one moment or one release to the next by their nature.
OWN_FACTS = /\A(load_averages|memory.*|swapfree.*|mountpoints|(system_)?uptime.*|processors|ruby.*|.*version|path)\z/

def value_of(value)
  shown = value.is_a?(String) ? value.scrub : JSON.generate(value)
  { digest: Digest::SHA256.hexdigest(shown), shown: shown }
end

def with_status(uses, environment, facts)
  loaders = Puppet::Pops::Loaders.new(environment)
  Puppet.override(loaders: loaders, current_environment: environment) do
    known = Hash.new do |all, (kind, name)|
      all[[kind, name]] = { provided: provided?(kind, name, loaders, facts) ? 'loads' : 'absent' }
    rescue ScriptError, StandardError => e
      all[[kind, name]] = { provided: 'ships', reason: e.message }
    end
    uses.map { |use| use.merge(known[use.values_at(:kind, :name)]) }
  end
end

def provided?(kind, name, loaders, facts)
  case kind
  when 'facts' then facts.key?(name)
  when 'types' then !name.include?('::') && Puppet::Type.type(name)
  else loaders.private_environment_loader.load(:function, name)
  end
end

# The report and the catalog of a run that changes nothing. Either is nil if the tree does not compile.
def dry_run(request)
  environments, environment = File.split(request['tree'])
  Dir.mktmpdir do |own|
    output, = Open3.capture2e(
      'puppet', 'apply', "#{request['tree']}/manifests", "--environmentpath=#{environments}", "--environment=#{environment}",
      *options_of(request), '--noop', '--color=false', '--catalog_cache_terminus=json', "--client_datadir=#{own}",
      "--statedir=#{own}", "--publicdir=#{own}", "--lastrunreport=#{own}/report.yaml", '--reports=none'
    )
    report = read_report("#{own}/report.yaml") if File.exist?("#{own}/report.yaml")
    catalog = Dir["#{own}/catalog/*.json"].map { |file| JSON.parse(File.read(file)) }.first
    [output.scrub.lines.map(&:strip), report, catalog]
  end
end

def catalog_values(catalog)
  catalog['resources'].to_h do |resource|
    parameters = resource.fetch('parameters', {}).to_h do |name, value|
      is_secret = resource['sensitive_parameters']&.include?(name) || JSON.generate(value).include?('"Sensitive"')
      [name, value_of(value).merge(is_secret ? { shown: '***' } : {})]
    end
    ["#{resource['type']}[#{resource['title']}]", parameters]
  end
end

request = JSON.parse($stdin.read)
stdout = $stdout
$stdout = $stderr
Puppet.initialize_settings(["--environmentpath=#{File.dirname(request['tree'])}"])
Puppet.settings.preferred_run_mode = 'agent'
$LOAD_PATH << Puppet[:libdir]
facts = Puppet::Node::Facts.indirection.find(Puppet[:certname]).values
scan = Scan.new(request['tree'])
uses = with_status(scan.uses, Puppet.lookup(:environments).get!(File.basename(request['tree'])), facts)

said, report, catalog = dry_run(request)
states = (report ? resources(report) : []).map { |status| state_of(status).merge(changed: status['out_of_sync']) }
errors = states.empty? ? said.grep(/\AError: /).map { |line| error_of(line.delete_prefix('Error: ')) } : []
# Puppet prints the place of a warning on the next line.
warnings = said.join("\n").scan(/^Warning: (.*deprecat.*(?:\n\(.*)?)/i).flatten.map { |text| error_of(text.tr("\n", ' ')) }
compared = { facts: facts.reject { |name, _| name.match?(OWN_FACTS) }.transform_values { |value| { '' => value_of(value) } } }
compared[:catalog] = catalog_values(catalog) if catalog
stdout.puts JSON.generate(
  files: scan.files.size, uses: uses, file_errors: scan.errors, dry_run: { errors: errors.first(1), states: states },
  deprecations: warnings.uniq, compared: compared
)
