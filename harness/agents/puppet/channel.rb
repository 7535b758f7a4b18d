# Runs on the server. A call is a manifest in the node's own environment, and its reply is the report of
# the run that applied it.
require 'digest'
require 'fileutils'
require 'json'
require 'securerandom'
require 'socket'
require_relative 'reports'

KICK_PORT = 8139
KICK_SECONDS = 1

def quote(text)
  "'#{text.to_s.gsub(/[\\']/) { |character| "\\#{character}" }}'"
end

# nil for a call that does not exist.
def manifest_for(call)
  argument = call['args'][0]
  case call['call']
  when 'version', 'jobs' then ''
  when 'manifest' then argument.to_s
  when 'exec' then "exec { 'harness': command => #{quote(argument)}, provider => shell, timeout => 0 }"
  when 'package'
    pins = [argument].flatten.flat_map(&:to_a)
    pins.map { |name, version| "package { #{quote(name)}: ensure => #{quote(version)} }" }.join("\n")
  end
end

def reply_from(report, call, job)
  errors = complaints(report).map { |log| log['message'] }
  return { success: false, value: errors.join("\n") } if report['status'] == 'failed' || !errors.empty?

  # An agent makes one run at a time, so one that answers is running no other.
  said = report['logs'].map { |log| "#{log['source']}: #{log['message']}" }.reject { |line| line.include?(job) }
  { success: true, value: { 'version' => report['puppet_version'], 'jobs' => [] }.fetch(call['call'], said.join("\n")) }
end

# The job's name is in the report if the run applied it, or could not compile it.
def report_of(job, folder, seen)
  Dir.glob('*.yaml', base: folder).map { |name| File.join(folder, name) }.each do |path|
    changed = File.mtime(path)
    next if seen[path] == changed

    seen[path] = changed
    return read_report(path) if File.read(path).include?(job)
  end
  nil
end

def kick(address)
  Socket.tcp(address, KICK_PORT, connect_timeout: 2).close
rescue SystemCallError, SocketError, IOError
  nil
end

def exchange(request, call, deadline)
  code = manifest_for(call) or return { success: false, value: "no such call: #{call['call']}" }
  job = "job_#{SecureRandom.hex(8)}"
  ticket = "/srv/puppet/jobs/#{job}"
  manifest = "/srv/puppet/environments/harness_#{Digest::MD5.hexdigest(request['target'])[0, 12]}/manifests/#{job}.pp"
  # The compiler takes the ticket, so that an agent which restarts is never sent the job again.
  take = "inline_template(#{quote("<%= File.delete(#{ticket.dump}) rescue 0 %>")}) == '1'"
  File.write(ticket, '')
  File.write("#{manifest}.new", "if #{take} {\nnotify { '#{job}': }\n#{code}\n}\n")
  File.rename("#{manifest}.new", manifest)
  seen = {}
  kicked = Time.at(0)
  while Time.now < deadline
    if File.exist?(ticket) && Time.now - kicked > KICK_SECONDS
      kick(request['address'])
      kicked = Time.now
    end
    report = report_of(job, "/srv/puppet/reports/#{request['target']}", seen)
    return reply_from(report, call, job) if report

    sleep 0.1
  end
  nil
ensure
  FileUtils.rm_f([ticket, manifest].compact)
end

request = JSON.parse($stdin.read)
deadline = Time.now + request['timeout']
puts JSON.generate(request['calls'].map { |call| exchange(request, call, deadline) })
