# Asks for a run's report and reads it as plain data, without loading Puppet.
require 'puppet/version'
require 'yaml'

def read_report(path)
  YAML.safe_load(File.read(path).gsub(%r{ !ruby/object:[\w:]+$}, ''), permitted_classes: [Symbol, Time], aliases: true)
end

def complaints(report)
  report['logs'].select { |log| %w[err alert emerg crit].include?(log['level'].to_s) }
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

# Every catalog holds schedules and a filebucket that no manifest asked for.
def resources(report)
  report['resource_statuses'].values.select do |status|
    (status['file'] || !%w[Schedule Filebucket].include?(status['resource_type'])) && !status['skipped']
  end
end

def options_of(request)
  options = request['options'].map do |name, value|
    { 'true' => "--#{name}", 'false' => "--no-#{name}" }.fetch(value.to_s, "--#{name}=#{value}")
  end
  # Puppet 8 would leave what is already in order out of its report.
  options << '--no-exclude_unchanged_resources' if Puppet.version.to_i >= 8
  options << "--tags=#{request['states'].join(',')}" unless request['states'].empty?
  options
end
