<?xml version="1.0" encoding="UTF-8"?>
<joblist>
  <job>
    <name>Rebuild</name>
    <group>shop/nightly</group>
    <uuid>0b1c-rebuild</uuid>
    <id>0b1c-rebuild</id>
    <description>Rebuilds the catalogue</description>
    <defaultTab>nodes</defaultTab>
    <loglevel>INFO</loglevel>
    <executionEnabled>true</executionEnabled>
    <scheduleEnabled>true</scheduleEnabled>
    <multipleExecutions>true</multipleExecutions>
    <timeout>1h 30m</timeout>
    <timeZone>Europe/Madrid</timeZone>
    <plugins />
    <schedule>
      <month month='*' />
      <time hour='02' minute='30' seconds='0' />
      <weekday day='2-6' />
      <year year='*' />
    </schedule>
    <context>
      <options preserveOrder='true'>
        <option name='shop-name' value='north' values='north,south' enforcedvalues='true' required='true' />
        <option name='token' secure='true' valueExposed='true'><description>For the API</description></option>
      </options>
    </context>
    <dispatch>
      <excludePrecedence>true</excludePrecedence>
      <keepgoing>false</keepgoing>
      <rankOrder>ascending</rankOrder>
      <threadcount>1</threadcount>
    </dispatch>
    <nodefilters><filter>name: db1</filter></nodefilters>
    <notification>
      <onfailure>
        <email recipients='ops@example.com, dba@example.com' subject='${job.name} failed' />
      </onfailure>
    </notification>
    <sequence keepgoing='false' strategy='node-first'>
      <command>
        <description>Export</description>
        <errorhandler keepgoingOnSuccess='true'><exec>./tidy.sh</exec></errorhandler>
        <exec>./export.sh ${option.shop-name}</exec>
      </command>
      <command>
        <script><![CDATA[#!/bin/bash
echo "@option.shop-name@ <$1>"]]></script>
        <scriptargs>-v</scriptargs>
        <scriptinterpreter argsquoted='false'>bash -e</scriptinterpreter>
      </command>
      <command>
        <jobref group='shop' name='Restart'><arg line="-mode 'very gently'" /></jobref>
      </command>
    </sequence>
  </job>
  <job>
    <name>Restart</name>
    <group>shop</group>
    <description></description>
    <retry delay='30s'>2</retry>
    <schedule>
      <dayofmonth />
      <month day='L' month='*' />
      <time hour='4' minute='0' seconds='0' />
      <year year='*' />
    </schedule>
    <context><options><option name='mode' value='fast' /></options></context>
    <dispatch><keepgoing>true</keepgoing><threadcount>2</threadcount></dispatch>
    <nodefilters><filter>web1,web2</filter></nodefilters>
    <sequence strategy='step-first'>
      <command><exec>restart ${option.mode} ${node.name}</exec></command>
      <command>
        <node-step-plugin type='wait-for-port'>
          <configuration><entry key='port' value='80' /></configuration>
        </node-step-plugin>
      </command>
      <command>
        <node-step-plugin type='localexec'>
          <configuration><entry key='command' value='echo ${node.name}' /></configuration>
        </node-step-plugin>
      </command>
    </sequence>
  </job>
</joblist>
