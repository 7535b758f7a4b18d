# Compares the agent's libdir with what the server offers, and with what it offered at earlier looks.
# The libdir must be the whole of one of them, and after a fresh catalog, of the present one.
require 'digest'
require 'json'
require 'net/http'
require 'puppet'
require_relative 'reports'

OFFERS = '/var/lib/harness/puppet/offers.json'
LAST_APPLY = '/var/lib/harness/puppet/applied.yaml'

def ask_server(environment)
  tls = { use_ssl: true, ca_file: Puppet[:localcacert], open_timeout: 10,
          cert: OpenSSL::X509::Certificate.new(File.read(Puppet[:hostcert])),
          key: OpenSSL::PKey.read(File.read(Puppet[:hostprivkey])) }
  query = URI.encode_www_form(environment: environment, recurse: true, links: 'follow', checksum_type: 'sha256')
  answer = Net::HTTP.start(Puppet[:server], Puppet[:serverport], nil, **tls) do |http|
    http.get("/puppet/v3/file_metadatas/plugins?#{query}", 'Accept' => 'application/json')
  end
  answer.value
  files = JSON.parse(answer.body).select { |entry| entry['type'] == 'file' }
  files.to_h { |entry| [entry['relative_path'], entry['checksum']['value'].delete_prefix('{sha256}')] }
end

def libdir
  files = Dir.glob('**/*', File::FNM_DOTMATCH, base: Puppet[:libdir]).select { |name| File.file?("#{Puppet[:libdir]}/#{name}") }
  files.to_h { |name| [name, Digest::SHA256.file("#{Puppet[:libdir]}/#{name}").hexdigest] }
end

def difference(have, offer)
  kinds = (have.keys | offer.keys).sort.group_by do |name|
    next 'missing' unless have.key?(name)

    have[name] == offer[name] ? 'new' : 'old'
  end
  kinds.sort.map { |kind, names| "#{kind}: #{names.join(', ')}" }.join('; ')
end

def audit
  return { problems: [], notes: ['no plugins were compared: the agent has no certificate'] } unless File.exist?(Puppet[:hostcert])

  report = File.exist?(LAST_APPLY) ? read_report(LAST_APPLY) : {}
  offers = File.exist?(OFFERS) ? JSON.parse(File.read(OFFERS)) : [{}]
  begin
    offers << ask_server(report.fetch('environment', 'production'))
  rescue SystemCallError, SocketError, Timeout::Error, Net::ProtocolError => e
    abort "the server does not say what it offers: #{e.message}"
  end
  File.write(OFFERS, JSON.generate(offers))
  have = libdir
  is_fresh = report['catalog_uuid'] && report['cached_catalog_status'] == 'not_used'
  return { problems: [], notes: ["the libdir has the #{have.size} plugins on offer"] } if have == offers.last
  return { problems: [], notes: ['the libdir is wholly as the server once offered it'] } if !is_fresh && offers.include?(have)

  { problems: ["the libdir is not what the server offers: #{difference(have, offers.last)}"] }
end

Puppet.initialize_settings
Puppet.settings.preferred_run_mode = 'agent'
puts JSON.generate(audit)
