# Runs on the node: one run of the agent, or of `puppet apply`, and a report on each resource.
require 'fileutils'
require 'json'
require 'open3'
require 'puppet/version'
require_relative 'reports'

REPORT = '/var/lib/harness/puppet/applied.yaml'
CATALOGS = { 'not_used' => 'fresh', 'explicitly_requested' => 'requested', 'on_failure' => 'fallback' }.freeze

# Not `--test`, which would switch off the fall-back to a cached catalog that real agents have.
def command_for(request)
  environments, environment = File.split(request['tree'])
  how = %w[agent --onetime --no-daemonize]
  how = ['apply', "--environmentpath=#{environments}", "#{request['tree']}/manifests"] if request['masterless']
  options = request['options'].map do |name, value|
    { 'true' => "--#{name}", 'false' => "--no-#{name}" }.fetch(value.to_s, "--#{name}=#{value}")
  end
  # Puppet 8 would leave what is already in order out of its report.
  options << '--no-exclude_unchanged_resources' if Puppet.version.to_i >= 8
  options << "--tags=#{request['states'].join(',')}" unless request['states'].empty?
  ['puppet', *how, "--environment=#{environment}", "--lastrunreport=#{REPORT}", *options,
   '--detailed-exitcodes', '--logdest=console', '--color=false']
end

def error_of(message)
  place = message.match(/\(file: ([^,)]+), line: (\d+)/)
  { file: place&.[](1), line: place && place[2].to_i, message: message }
end

def state_of(status)
  events = status['events'].map { |event| event['message'] }.join("\n")
  failed = status['failed'] || status['failed_to_restart']
  { id: status['resource'], kind: status['resource_type'], file: status['file'], line: status['line'],
    ok: !failed, changed: status['changed'], comment: events }
end

request = JSON.parse($stdin.read)
FileUtils.rm_f(REPORT)
output, ended = Open3.capture2e(*command_for(request))
warn output
code = ended.exitstatus || (128 + ended.termsig)
result = { exit: { code: code, ok: [0, 2].include?(code) }, states: [] }
if File.exist?(REPORT)
  report = read_report(REPORT)
  # Every catalog holds schedules and a filebucket that no manifest asked for.
  resources = report['resource_statuses'].values.select do |status|
    status['file'] || !%w[Schedule Filebucket].include?(status['resource_type'])
  end
  result[:states] = resources.reject { |status| status['skipped'] }.map { |status| state_of(status) }
  applied = report['transaction_completed'] && report['catalog_uuid']
  result[:catalog] = CATALOGS[report['cached_catalog_status']] if applied
  result[applied ? :warnings : :errors] = complaints(report).map { |log| error_of(log['message']) }.uniq
else
  result[:errors] = [error_of(output.scrub.strip)]
end
puts JSON.generate(result)
